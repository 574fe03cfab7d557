#!/bin/sh
sum=$("$DROVER_CHKPT" get sum) || sum=0
while step=$("$DROVER_CHKPT" current); do
  sum=$((sum + step * step))
  "$DROVER_CHKPT" set sum "$sum"
  "$DROVER_CHKPT" next >/dev/null
  "$DROVER_CHKPT" save
done
echo "$sum"
