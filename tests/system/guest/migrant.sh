# shellcheck shell=dash disable=SC2154 # The kernel's command line sets period.
# Measures two programs at once, with perf stat and perf record -b. Each line on the console gives
# both a piece of work; the line "end" ends them, and the measurement starts again.
exec 2>&1
dmesg -n 1
stty -echo
mkfifo /counted /sampled
measurement=0
while true; do
	perf stat -x , -o /counts -e instructions:u,branches:u scribble 8 </counted &
	# With a counter for each CPU, the samples would depend on where the program ran.
	perf record -q --per-thread --no-buildid --no-bpf-event -b -e instructions:u -c "$period" scribble 8 </sampled &
	exec 3>/counted 4>/sampled
	until [ "$(pidof scribble | wc -w)" = 2 ]; do sleep 0.01; done
	piece=0
	echo "== measurement $((measurement += 1))"
	while read -r line && [ "$line" != end ]; do
		echo >&3
		echo >&4
		echo "piece $measurement.$((piece += 1))"
	done
	exec 3>&- 4>&-
	wait
	awk -F , '/:u/ { print $3, $1 }' /counts
	perf script -F ip,brstack >/samples
	echo "samples $(wc -l </samples)"
	echo "places $(awk '{ print $1 }' /samples | md5sum)"
	echo "with-records $(awk 'NF > 8' /samples | wc -l)"
	echo "measured $measurement"
done
