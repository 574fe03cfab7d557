{ counts[$2] += $1 }
END { for (word in counts) print counts[word], word }
