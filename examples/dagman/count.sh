#!/bin/sh
wc -w < "$1" > count
