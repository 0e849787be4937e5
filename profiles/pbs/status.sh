#!/bin/sh
# Tells Snakemake how the PBS job with id $1 is doing: running, success or failed.
# An ended job whose exit status is unknown counts as a success. Snakemake then looks for its
# outputs, which a killed job has not written, and retries it.

ask() { report=$(qstat "$@" 2>/dev/null) && [ -n "$report" ]; }

# PBS Pro and OpenPBS show a finished job only with -x. To Torque, -x means XML.
if ! ask -f "$1" && ! ask -x -f "$1"; then
    # Either the server has forgotten the job, or it does not answer and the job may be running.
    if qstat -Q >/dev/null 2>&1; then echo success; else echo running; fi
    exit
fi
field() { printf '%s\n' "$report" | sed -n "s/^[[:space:]]*$1 = //p"; }
case $(field job_state):$(field '[Ee]xit_status') in
    [CF]: | [CF]:0) echo success ;;
    [CF]:*) echo failed ;;
    *) echo running ;;
esac
