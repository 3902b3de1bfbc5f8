# The sandbox. nvcc is not installed: the tests that compile CUDA run where it is present.
if ! command -v bwrap > /dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes bubblewrap > /dev/null
fi
