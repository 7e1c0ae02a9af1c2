# Draws scripts/compare's ratios as SVG, on a logarithmic axis. Each line of input has a ratio, its
# lowest and highest, and a title. The variable conditions is the caption.

function escape(text) {
	gsub(/&/, "\\&amp;", text)
	gsub(/</, "\\&lt;", text)
	return text
}

function x(ratio) { return left + (right - left) * log((ratio > least ? ratio : least) / least) / log(most / least) }

BEGIN { left = 420; right = 830; top = 70; step = 30; least = 0.5; most = 2 }

{
	ratio[NR] = $1; low[NR] = $2; high[NR] = $3
	title[NR] = $0
	sub(/^[^ ]+ [^ ]+ [^ ]+ /, "", title[NR])
	while ($2 < least && least > 0.01) least /= 2
	while ($3 > most) most *= 2
}

END {
	bottom = top + NR * step
	printf "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 900 %d\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#333\">\n", bottom + 35
	print "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>"
	print "<text x=\"20\" y=\"28\" font-size=\"14\">How many times better Ringlet does, in rate or in latency; lines span its worst and best rounds</text>"
	printf "<text x=\"20\" y=\"48\">%s</text>\n", escape(conditions)
	for (tick = least; tick <= most; tick *= 2) {
		printf "<path d=\"M%.1f %dV%d\" stroke=\"%s\"/>", x(tick), top, bottom, (tick == 1 ? "#333" : "#ddd")
		printf "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n", x(tick), bottom + 18, (tick < 1 ? "1/" (1 / tick) : tick)
	}
	for (i = 1; i <= NR; i++) {
		y = top + (i - 0.5) * step
		printf "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>", left - 10, y + 4, escape(title[i])
		printf "<path d=\"M%.1f %dH%.1f\" stroke=\"%s\" stroke-width=\"16\"/>", x(1), y, x(ratio[i]), (ratio[i] >= 1 ? "#6aa5d6" : "#e08a8a")
		printf "<path d=\"M%.1f %dH%.1f\" stroke=\"#333\"/>", x(low[i]), y, x(high[i])
		printf "<text x=\"%d\" y=\"%d\" font-weight=\"bold\">%.2f</text>\n", right + 15, y + 4, ratio[i]
	}
	print "</svg>"
}
