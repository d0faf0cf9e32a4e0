# Aligns rows of tab-separated cells, and counts the verdicts in the last. A row of one cell is a
# heading.
BEGIN { FS = "\t" }

{
    rows[NR] = $0
    for (i = 1; NF > 1 && i <= NF; i++)
        if (length($i) > width[i])
            width[i] = length($i)
    met += $NF == "yes"
    missed += $NF == "NO"
}

END {
    for (row = 1; row <= NR; row++) {
        count = split(rows[row], cells)
        printf (count > 1 ? "  " : "\n")
        for (i = 1; i < count; i++)
            printf "%-" width[i] + 2 "s", cells[i]
        print cells[count]
    }
    printf "\n%d of %d targets met\n", met, met + missed
}
