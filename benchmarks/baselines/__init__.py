"""The least that could do a part of the job, timed in the same run, since machines drift."""
