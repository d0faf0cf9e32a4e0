#!/bin/sh
# Prints prof_impl.h: the files of src/, each once, in the order that they include one another.
set -eu
cd "$(dirname "$0")/.."

LC_ALL=C awk '
function folder_of(path) { sub(/[^\/]*$/, "", path); return path }

function tidy(path) { while (sub(/[a-z]+\/\.\.\//, "", path)); return path }

function read_line(path,    status) {
    status = (getline < path)
    if (status < 0) { print "cannot read " path > "/dev/stderr"; exit 1 }
    return status
}

# Prints a web page as C strings, with its stylesheets and scripts in place. "?" may start a trigraph.
function embed(path,    part, line, i, c) {
    while (read_line(path)) {
        split($0, part, "\"")
        if (/^<link rel="stylesheet" href="[^"]+">$/) {
            print "\"<style>\","; embed(folder_of(path) part[4]); print "\"</style>\","
        } else if (/^<script src="[^"]+"><\/script>$/) {
            print "\"<script>\","; embed(folder_of(path) part[2]); print "\"</script>\","
        } else {
            line = ""
            for (i = 1; i <= length($0); i++) {
                c = substr($0, i, 1)
                line = line (c ~ /["\\?]/ ? "\\" : "") c
            }
            print "\"" line "\","
        }
    }
}

# Prints what a file includes, and then the file.
function emit(path,    part) {
    if (path !~ /^src\// || seen[path]++) return
    while (read_line(path))
        if (/^#include "/) { split($0, part, "\""); emit(tidy(folder_of(path) part[2])) }
    close(path)

    print "\n/* " path " */"
    while (read_line(path)) {
        if (/^#include "\.\.\/\.\.\/prof\.h"/) print "#include \"prof.h\""
        else if (/\/\* embed: /) embed(folder_of(path) $3)
        else if (!/^#include "/ && !/^#pragma once/) print
    }
}

BEGIN {
    print "/* The implementation of prof: include it in exactly one file. MIT licence."
    print " * Generated from src/ by scripts/amalgamate.sh; edit those, not this. */"
    print "#ifndef PROF_IMPL_H\n#define PROF_IMPL_H"
    emit("src/base/supported.h")
    print "\n#ifdef PROF_SUPPORTED\n#pragma GCC diagnostic push\n#ifndef __cplusplus"
    print "#pragma GCC diagnostic ignored \"-Wdeclaration-after-statement\"\n#endif"
    print "\n/* Unoptimised, a probe costs four times as much, and distorts what it times. */"
    print "#if !defined(__OPTIMIZE__) && !defined(__clang__)"
    print "#define PROF_OPTIMISED_HERE\n#pragma GCC push_options\n#pragma GCC optimize(\"O2\")\n#endif"
    emit("src/record/controls.h")
    emit("src/serve/lifecycle.h")
    print "\n#ifdef PROF_OPTIMISED_HERE\n#pragma GCC pop_options\n#endif"
    print "#pragma GCC diagnostic pop\n#endif /* PROF_SUPPORTED */\n#endif /* PROF_IMPL_H */"
}' | cat -s
