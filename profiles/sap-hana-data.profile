summary: The SAP HANA data volume
source: Microsoft Azure documentation, "SAP HANA storage configurations"
assumes: Transfers are sequential, in blocks of 16 and 64 MiB, at the best depth.

require: seq-read block=16M >= 400MB/s
require: seq-read block=64M >= 400MB/s
require: seq-write block=16M >= 250MB/s
require: seq-write block=64M >= 250MB/s
