#!/bin/bash
# While scripts/install-packages runs, this stands in for the two programs through which Debian's
# packages start their services. It starts none of NEW_SERVERS, and passes everything else on.
for word; do
    [[ " $NEW_SERVERS " != *" ${word%.*} "* ]] || exit 0
done
PATH=${PATH#*:} exec "$(basename "$0")" "$@"
