# Turn result files named SUBJECT.SETTING.ROUND, with lines "row value unit", into a Markdown table.
# The variable `subjects` lists the columns, Sheen first.

function is_check(row) { return row ~ /^(coherence|locks)_/ }
function lower_wins(row) { return row ~ /^(coherence_|start_time|idle_memory)/ }
function beats(row, x, y) { return lower_wins(row) ? x + 0 < y + 0 : x + 0 > y + 0 }

# The median of a list of rounds; for a check, the worst, since one stale read is one too many.
function summary(row, list,    n, i, j, t, v) {
	n = split(list, v)
	for (i = 2; i <= n; i++)
		for (j = i; j > 1 && beats(row, v[j - 1], v[j]); j--) {
			t = v[j]; v[j] = v[j - 1]; v[j - 1] = t
		}
	if (is_check(row))
		return v[1]
	return n % 2 ? v[(n + 1) / 2] : (v[n / 2] + v[n / 2 + 1]) / 2
}

# A subject's figure under its best setting, or "" if it has none.
function figure(subject, row,    setting, best, x) {
	best = ""
	for (setting in settings) {
		if (!((subject, setting, row) in values))
			continue
		x = summary(row, values[subject, setting, row])
		if (best == "" || beats(row, x, best))
			best = x
	}
	return best
}

function print_row(row,    c, x, ours, best, leader) {
	ours = best = ""
	printf "| %-19s | %-8s |", row, unit[row]
	for (c = 1; c <= columns; c++) {
		x = figure(column[c], row)
		if ((column[c], row) in failed)
			printf " %9s |", "FAIL"
		else
			printf " %9s |", x == "" ? "-" : sprintf("%.0f", x)
		if (c == 1 && !((column[c], row) in failed))
			ours = x
		if (c > 1 && column[c] != "local" && x != "" && (best == "" || beats(row, x, best))) {
			best = x
			leader = column[c]
		}
	}
	if (is_check(row) || ours + 0 == 0 || best + 0 == 0)
		printf " %6s | %-9s |\n", "", ""
	else
		printf " %6.2f | %-9s |\n", lower_wins(row) ? best / ours : ours / best, leader
}

{
	n = split(FILENAME, path, "/")
	split(path[n], part, ".")
	settings[part[2]] = 1
	if (!($1 in unit)) {
		rows[++row_count] = $1
		unit[$1] = $3
		sub(/^stale.*/, "stale", unit[$1])
	}
	if ($2 == "FAIL")
		failed[part[1], $1] = 1
	else
		values[part[1], part[2], $1] = values[part[1], part[2], $1] " " $2
}

END {
	columns = split(subjects, column)
	printf "| %-19s | %-8s |", "row", "unit"
	for (c = 1; c <= columns; c++)
		printf " %9s |", column[c]
	printf " %6s | %-9s |\n|---------------------|----------|", "ratio", "best peer"
	for (c = 1; c <= columns; c++)
		printf "----------:|"
	print "-------:|-----------|"
	for (r = 1; r <= row_count; r++)
		print_row(rows[r])
}
