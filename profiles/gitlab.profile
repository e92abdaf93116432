summary: Git repositories under GitLab
source: GitLab documentation, "File system performance benchmarking"
assumes: The source allows 10 s to write and read 1,000 small files. Here the time goes to creating them, 4 KiB each, and syncing each one.

require: files block=4k >= 100/s
