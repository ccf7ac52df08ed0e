# Reads soft-timing's table, and prints the errors of the predictor in the column named `predictor`,
# in percent: the mean and the worst over the binaries, then the same over the ratios to -O2.

function absolute(value) {
	return value < 0 ? -value : value
}

function print_errors(errors, count,    i, sum, worst) {
	for (i = 1; i <= count; i++) {
		sum += absolute(errors[i])
		if (absolute(errors[i]) > worst)
			worst = absolute(errors[i])
	}
	printf "%.1f %.1f ", 100 * (exp(sum / count) - 1), 100 * (exp(worst) - 1)
}

function median(values, count,    i, j, sorted) {
	for (i = 1; i <= count; i++) {
		for (j = i; j > 1 && sorted[j - 1] > values[i]; j--)
			sorted[j] = sorted[j - 1]
		sorted[j] = values[i]
	}
	return (sorted[int((count + 1) / 2)] + sorted[int(count / 2) + 1]) / 2
}

NR == 1 {
	for (i = 1; i <= NF; i++)
		column[$i] = i
	next
}

{
	logs[++binaries] = log($column[predictor] / $column["microseconds"])
	program[binaries] = $1
	if ($2 == "O2")
		at_o2[$1] = binaries
}

END {
	# The median is the factor that gives the least mean absolute error.
	scale = median(logs, binaries)
	for (i = 1; i <= binaries; i++) {
		scaled[i] = logs[i] - scale
		if (i != at_o2[program[i]])
			of_ratios[++ratios] = logs[i] - logs[at_o2[program[i]]]
	}
	print_errors(scaled, binaries)
	print_errors(of_ratios, ratios)
	print ""
}
