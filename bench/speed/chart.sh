#!/bin/sh
# Draws the output of make bench-probes as bars: make -s bench-probes | bench/speed/chart.sh > docs/speed.svg
set -eu

awk '
function bar(label, ns, colour) {
    y = 44 + 26 * bars++
    printf "<text x=\"250\" y=\"%d\" text-anchor=\"end\">%s</text>\n", y + 14, label
    printf "<rect x=\"260\" y=\"%d\" width=\"%.1f\" height=\"19\" rx=\"2\" fill=\"%s\"/>\n", y, ns * scale, colour
    printf "<text x=\"%.1f\" y=\"%d\">%s</text>\n", 266 + ns * scale, y + 14, ns
}
{
    name = substr($0, 1, 31); sub(/ +$/, "", name)
    own[name] = substr($0, 33, 7) + 0
    other[name] = substr($0, 69, 6) + 0
}
END {
    peer = other["flat, against the peer"]
    scale = 380 / peer
    print "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"700\" height=\"264\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#222\">"
    print "<rect width=\"700\" height=\"264\" fill=\"#fff\"/>"
    print "<text x=\"260\" y=\"26\" font-weight=\"bold\">Nanoseconds for one empty section</text>"
    bar("clock_gettime + HdrHistogram_c", peer, "#9aa3ad")
    bar("prof", own["flat"], "#2563c9")
    bar("two fenced counter reads alone", other["flat"], "#9aa3ad")
    bar("prof, chained with PROF_next", own["PROF_next"], "#2563c9")
    bar("prof, unordered", own["unordered"], "#2563c9")
    bar("prof, sampled 1 in 64", own["sampled, 1 in 64"], "#2563c9")
    bar("prof_record", own["prof_record"], "#2563c9")
    bar("prof, switched off", own["switched off"], "#2563c9")
    print "</svg>"
}'
