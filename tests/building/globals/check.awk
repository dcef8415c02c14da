# Reads the list, whose lines are "FILE VARIABLE...: REASON", and then the output of nm --format=sysv.
function complain(text) {
  print text
  has_failed = 1
}

FILENAME != "-" {
  if (/^(#|$)/) next
  if (!/: [^ ]/) complain("this entry gives no reason: " $0)
  count = split(substr($0, 1, index($0 ":", ":") - 1), words, " ")
  for (i = 2; i <= count; i++) listed[words[1], words[i]] = 1
  next
}

/^Symbols from / {
  file = $0
  sub(/.*\.dir\/(\.\/)?/, "", file)
  sub(/\.o:$/, "", file)
  built[file] = 1
}

# Names that start with a dot or two underscores are the compiler's.
split($0, fields, / *\| */) == 7 && fields[7] ~ /^(\.t?(bss|data)|\*COM\*)/ && fields[7] !~ /^\.data\.rel\.ro/ &&
    fields[1] !~ /^(\.|__)/ {
  # A compiler may add a number, or the name of the function that the variable is in.
  name = fields[1]
  sub(/(\.[0-9]+)+$/, "", name)
  sub(/.*\./, "", name)
  if (!((file, name) in listed)) complain(file " has the writable variable " name "; put it in struct rs_job, or list it with a reason")
  found[file, name] = 1
}

END {
  for (entry in listed) {
    split(entry, parts, SUBSEP)
    # A build may leave a file out, as one without MPI does.
    if (!(entry in found) && (parts[1] in built || !index(sources, " " parts[1] " ")))
      complain(parts[1] " has no writable variable " parts[2] "; take it off the list")
  }
  exit has_failed
}
