# shellcheck shell=dash disable=SC2154 # The kernel's command line sets event, rounds and period.
# Two long measurements, in the middle of which the host saves the VM.
exec 2>&1
dmesg -n 1
echo '== stat'
perf stat -x , -e "$event:u" workload "$rounds"
echo 'stat done'
echo '== record'
perf record -q --no-buildid --no-bpf-event -b -e "$event:u" -c "$period" workload "$rounds"
echo 'record done'
echo '== samples'
perf script -F ip,sym,brstack | awk '/hot_function/ && NF > 8 { n++ } END { print n + 0 }'
echo '== end'
