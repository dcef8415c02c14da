# Reads descriptions.txt and then what declarations.awk prints, and writes the reference's pages into `folder`.

function fail(message) {
  print "codegen/descriptions.txt: " message > "/dev/stderr"
  status = 1
}

NR == FNR {
  if (/^[#%]/) next
  if (/^@ /) {
    split(substr($0, 3), words, " = ")
    getline
    scopes = scopes (scopes == "" ? "" : "\n") "| " words[1] " | " $0 " |"
  } else if (/^= /) {
    split($0, words, " ")
    files[++pages] = "reference-" words[2] ".md"
    page_titles[pages] = substr($0, length(words[2]) + 4)
    section = "page" pages
  } else if (/^: /) {
    split(substr($0, 3), words, " = ")
    titles[section = ++families] = words[1]
    patterns[families] = "^(ctx_)?(" words[2] ")$"
    page_of[families] = pages
  } else if (NF || prose[section] != "") {
    sub(/^\+ /, "")
    prose[section] = prose[section] $0 "\n"
  }
  next
}

function family_of(stem,    family) {
  if (stem in known) return known[stem]
  for (family = 1; family <= families; family++)
    if (stem ~ patterns[family]) return known[stem] = family
  return known[stem] = 0
}

# Adds `item` to the list `key` unless it is there, so that lists keep the order of the declarations.
function add(key, item) {
  if ((key, item) in present) return
  present[key, item] = 1
  items[key, ++counts[key]] = item
}

{
  family = family_of($2)
  if (!family) fail("no family describes " $1 ", whose stem is " $2)
  add(family, $4)
  add(family SUBSEP $4, $3)
  add(family SUBSEP $4 SUBSEP $3, $1)
}

function paragraphs(text) {
  sub(/\n+$/, "", text)
  return text == "" ? "" : "\n" text "\n"
}

# Prints words[1..count] in lines of up to 120 columns.
function fill(words, count, first_indent, indent,    line, i) {
  line = first_indent words[1]
  for (i = 2; i <= count; i++) {
    if (length(line) + 1 + length(words[i]) <= 120) {
      line = line " " words[i]
    } else {
      print line > file
      line = indent words[i]
    }
  }
  print line > file
}

function print_block(key, signature,    s, scope, n, words) {
  print "\n```text" > file
  gsub(/, /, ",\t", signature)
  if (signature != "") fill(words, split(signature, words, "\t"), "", "    ")
  for (s = 1; s <= counts[key]; s++) {
    scope = key SUBSEP items[key, s]
    print (signature != "" || s > 1 ? "\n" : "") items[key, s] ":" > file
    for (n = 1; n <= counts[scope]; n++) words[n] = items[scope, n]
    fill(words, counts[scope], "  ", "  ")
  }
  print "```" > file
}

function print_family(family,    i) {
  if (!counts[family]) fail("no name is in the family " titles[family])
  if (paragraphs(prose[family]) == "") fail("the family " titles[family] " has no description")
  printf "\n## %s\n%s", titles[family], paragraphs(prose[family]) > file
  for (i = 1; i <= counts[family]; i++) print_block(family SUBSEP items[family, i], items[family, i])
}

END {
  notice = "<!-- Written by codegen/reference: edit codegen/descriptions.txt or the headers, and run it. -->"
  table = "| Page | Families |\n|---|---|"
  for (page = 1; page <= pages; page++) {
    file = folder "/" files[page]
    printf "%s\n# %s\n\nPart of the [reference](reference.md), which explains the notation.\n%s", notice,
           page_titles[page], paragraphs(prose["page" page]) > file
    contents = ""
    for (family = 1; family <= families; family++) {
      if (page_of[family] != page) continue
      print_family(family)
      contents = contents (contents == "" ? "" : " · ") titles[family]
    }
    table = table "\n| [" page_titles[page] "](" files[page] ") | " contents " |"
  }

  file = folder "/reference.md"
  print "<!-- Written by codegen/reference: edit " index_page ", and run it. -->" > file
  while ((getline line < index_page) > 0) print (line == "@PAGES@" ? table : line == "@SCOPES@" ? scopes : line) > file
  exit status
}
