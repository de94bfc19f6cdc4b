TESTS += tests/tools/test_oshrun.py tests/tools/test_job_end.py tests/tools/test_launchers.py
EXTRA_DIST += tests/tools/test_oshrun.py tests/tools/test_job_end.py tests/tools/test_launchers.py \
  tests/tools/live_job.py tests/tools/programs/dies_in_wiring.c \
  tests/tools/programs/lifecycle.c tests/lab/slurm
