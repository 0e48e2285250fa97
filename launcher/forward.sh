#!/bin/sh
# Runs the program of this script's name in the pyml package that was installed with it.
self=$(readlink -f "$0")
for program in "${self%/*}"/../lib*/python3*/*-packages/pyml/bin/"${self##*/}"; do
  [ -x "$program" ] && exec "$program" "$@"
done
echo "${self##*/}: there is no pyml package under ${self%/*/*}/lib; install pyml again" >&2
exit 1
