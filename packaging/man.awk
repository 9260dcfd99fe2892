# Fills in the man page from what the command says to --help, so that the two cannot differ.
# Variables: evtrace, the command's path, and version.

function escape(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

# Reads the help of a command into `lines`, and returns their number.
function read_help(name, lines,    command, count, line) {
    command = evtrace " " name " --help"
    split("", lines)
    while ((command | getline line) > 0)
        lines[++count] = line
    if (close(command) != 0 || !count) {
        print "evtrace build: '" command "' failed, so there is no man page" >"/dev/stderr"
        exit 1
    }
    return count
}

function option(flag, description) {
    gsub(/^ +| +$/, "", flag)
    sub(/^ +/, "", description)
    print ".TP\n\\fB" escape(flag) "\\fR\n" escape(description)
}

function describe(name,    lines, count, i) {
    count = read_help(name, lines)
    sub(/^Usage: /, "", lines[1])
    sub(/ +$/, "", lines[1])
    print ".SS " escape(lines[1])
    for (i = 3; i <= count; i++) {
        if (lines[i] ~ OPTION && substr(lines[i + 1], 1, COLUMN) == INDENT) {
            option(lines[i], lines[i + 1])
            i++
        } else if (lines[i] ~ OPTION) {
            option(substr(lines[i], 1, COLUMN), substr(lines[i], COLUMN + 1))
        } else if (lines[i] ~ /^ /) {
            print ".nf\n" escape(lines[i]) "\n.fi"
        } else if (lines[i] != "") {
            print (lines[i - 1] == "" && i > 3 ? ".PP\n" : "") escape(lines[i])
        }
    }
}

BEGIN {
    OPTION = "^  (-., |    )--"
    COLUMN = 30 # where descriptions begin; a longer flag has its line to itself
    INDENT = sprintf("%" COLUMN "s", "")
}

$0 == "@COMMANDS@" {
    total = read_help("", overview)
    for (n = 1; n <= total; n++)
        if (overview[n] ~ /^  [a-z]/ && split(overview[n], words, " "))
            describe(words[1])
    next
}

{
    sub(/@VERSION@/, version)
    print
}
