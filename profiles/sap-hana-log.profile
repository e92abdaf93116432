summary: The SAP HANA log volume
source: Microsoft Azure documentation, "SAP HANA storage configurations"
assumes: Writes are sequential, in blocks of 1 MiB, at the best depth.

require: seq-write block=1M >= 250MB/s
