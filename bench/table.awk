# Turn the file `targets`, and result files named SUBJECT.SETTING.ROUND, into Markdown tables.
# A result is "row value unit", and for a rate the CPU cost in the clients, the servers and the caller.
# The variable `subjects` lists the columns, Sheen first. The setting "alone" goes in a table of its own.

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

# A subject's figure under its best setting, which it leaves in chosen[]; or "" if it has none.
function figure(subject, row,    setting, best, x) {
	best = ""
	for (setting in settings) {
		if (!((subject, setting, row) in values))
			continue
		x = summary(row, values[subject, setting, row])
		if (best == "" || beats(row, x, best)) {
			best = x
			chosen[subject, row] = subject SUBSEP setting SUBSEP row
		}
	}
	return best
}

function cell(subject, row,    x) {
	if ((subject, row) in failed)
		return "FAIL"
	x = figure(subject, row)
	return x == "" ? "-" : sprintf(unit[row] == "ms" && x + 0 < 100 ? "%.1f" : "%.0f", x)
}

function cpu_cell(subject, row,    key, i, x, text) {
	if ((subject, row) in failed || figure(subject, row) == "" || !((chosen[subject, row], 1) in cpu))
		return "-"
	key = chosen[subject, row]
	for (i = 1; i <= 3; i++) {
		x = summary(row, cpu[key, i])
		text = text (i > 1 ? "+" : "") sprintf(x + 0 < 0.1 ? "%.3f" : x + 0 < 10 ? "%.2f" : "%.0f", x)
	}
	return text
}

function cpu_unit(row) { return unit[row] == "MB/s" ? "s/GB" : "s/1000" }

# x is Sheen's ratio or figure, as the row's test needs; or "" if there is none to judge.
function verdict(row, x,    bound, text) {
	if (!(row in test))
		return ""
	bound = bounds[row]
	text = (test[row] == "max" ? "<= " : ">= ") bound
	if ((column[1], row) in failed)
		return text " missed"
	if (x == "" || scaled)
		return text
	return text ((test[row] == "max" ? x + 0 <= bound + 0 : x + 0 >= bound + 0) ? " met" : " missed")
}

function print_compared(row,    c, x, ours, best, leader, ratio) {
	ours = best = ratio = leader = ""
	printf "| %-19s | %-8s |", row, unit[row]
	for (c = 1; c <= columns; c++) {
		x = figure(column[c], row)
		printf " %17s |", cell(column[c], row)
		if (c == 1 && !((column[c], row) in failed))
			ours = x
		if (c > 1 && column[c] !~ /^(local|ceiling)/ && x != "" && (best == "" || beats(row, x, best))) {
			best = x
			leader = column[c]
		}
	}
	if (!is_check(row) && ours + 0 != 0 && best + 0 != 0)
		ratio = lower_wins(row) ? best / ours : ours / best
	printf " %6s | %-9s | %-13s |\n", ratio == "" ? "" : sprintf("%.2f", ratio), ratio == "" ? "" : leader,
		verdict(row, ratio)
	if (!(row in metered))
		return
	printf "| %-19s | %-8s |", "  CPU", cpu_unit(row)
	for (c = 1; c <= columns; c++)
		printf " %17s |", cpu_cell(column[c], row)
	printf " %6s | %-9s | %-13s |\n", "", "", ""
}

function print_compared_table(    c, r) {
	printf "| %-19s | %-8s |", "row", "unit"
	for (c = 1; c <= columns; c++)
		printf " %17s |", column[c]
	printf " %6s | %-9s | %-13s |\n|---------------------|----------|", "ratio", "best peer", "target"
	for (c = 1; c <= columns; c++)
		printf "------------------:|"
	print "-------:|-----------|---------------|"
	for (r = 1; r <= row_count; r++)
		if (!(rows[r] in alone))
			print_compared(rows[r])
	print ""
}

function print_alone_table(    r, row, format) {
	format = "| %-19s | %-8s | %9s | %24s | %-13s |\n"
	printf format, "row", "unit", column[1], "CPU", "target"
	print "|---------------------|----------|----------:|-------------------------:|---------------|"
	for (r = 1; r <= row_count; r++)
		if ((row = rows[r]) in alone)
			printf format, row, unit[row], cell(column[1], row),
				row in metered ? cpu_cell(column[1], row) " " cpu_unit(row) : "",
				verdict(row, figure(column[1], row))
	print ""
}

function add_row(row, its_unit, setting) {
	if (row in unit)
		return
	rows[++row_count] = row
	unit[row] = its_unit
	sub(/^stale.*/, "stale", unit[row])
	if (setting == "alone")
		alone[row] = ++alone_count
	settings[setting] = 1
}

function derive(row,    above, below) {
	above = figure(column[1], numerator[row])
	below = figure(column[1], denominator[row])
	if (above == "" || below + 0 == 0)
		return
	add_row(row, "%", "alone")
	values[column[1], "alone", row] = 100 * above / below
	if ((column[1], numerator[row]) in failed || (column[1], denominator[row]) in failed)
		failed[column[1], row] = 1
}

FILENAME == ARGV[1] {
	if (/^#/)
		next
	test[$1] = $2
	bounds[$1] = $3
	if (NF == 5) {
		derived[++derived_count] = $1
		numerator[$1] = $4
		denominator[$1] = $5
	}
	next
}

{
	n = split(FILENAME, path, "/")
	split(path[n], part, ".")
	settings[part[2]] = 1
	add_row($1, $3, part[2])
	key = part[1] SUBSEP part[2] SUBSEP $1
	if ($2 == "FAIL")
		failed[part[1], $1] = 1
	else
		values[key] = values[key] " " $2
	for (i = 4; i <= NF; i++) {
		cpu[key, i - 3] = cpu[key, i - 3] " " $i
		metered[$1] = 1
	}
}

END {
	columns = split(subjects, column)
	for (d = 1; d <= derived_count; d++)
		derive(derived[d])
	if (row_count > alone_count)
		print_compared_table()
	if (alone_count)
		print_alone_table()
}
