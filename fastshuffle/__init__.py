"""The MapReduce shuffle: sort, group, join and reduce more data than memory."""
