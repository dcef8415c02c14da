# Reads lines of "hip|c|bitcode DECLARATION", and prints for each public name, between tabs:
#   NAME  STEM  SCOPE  SIGNATURE
# The stem lacks the name's prefix, type and scope suffix. The signature has NAME for the name, and T for the type.
# `types` is a regular expression for the type at the start of what follows the prefix.

BEGIN {
  identifier = "[A-Za-z_][A-Za-z0-9_]*"
  split("Context ctx_t ContextOrAddress ctx_t TeamConfig team_config_t UniqueId uniqueid_t InitAttributes init_attr_t " \
        "rs_team_handle team_t rs_context_handle ctx_t rs_layout_handle layout_t rs_attachment attachment_t " \
        "rs_job_handle job_t rs_job_options job_options_t rs_team_message message_t", words)
  for (i = 1; i in words; i += 2) public_type[words[i]] = words[i + 1]
}

function without_prefix(name) {
  sub(/^(roc_?shmemx?|nvshmemx?|shmemx?|ROC_?SHMEM|_?SHMEMX?)_|^rocshmem::/, "", name)
  return name
}

function print_name(name, kind) { print name "\t" without_prefix(name) "\t" kind "\t" }

# A result or parameter as a user would write it.
function tidy(text,    key, word, prefix) {
  if ((key = api text) in tidied) return tidied[key]
  sub(/typename detail::Once<D>::template Known</, "", text) && sub(/>/, "", text)
  gsub(/detail::|::|struct /, "", text)
  gsub(/ *\* */, "*", text)
  sub(/\*/, " *", text)
  gsub(/^ +| +$/, "", text)
  for (word in public_type) {
    prefix = api == "hip" ? "roc_shmem_" : word ~ /context/ ? "shmem_" : "shmemx_"
    if (text ~ "(^| )" word "( |$)") sub(word, prefix public_type[word], text)
  }
  return tidied[key] = text
}

# A part of a signature with T for its type.
function generic(part, is_result,    qualifier) {
  qualifier = part ~ /^const / ? "const " : ""
  return is_result ? "T" : qualifier "T " substr(part, match(part, "\\**" identifier "$"))
}

function scope_of(name, head) {
  if (name ~ /_on_stream$/) return "stream"
  if (name ~ /_grid$/) return "grid"
  if (name ~ /_wave$/) return "wavefront"
  if (name ~ /_wg(_|$)/) return "workgroup"
  if (head ~ /RS_BOTH/) return "host, thread"
  return head ~ /RS_DEVICE/ || api == "bitcode" ? "thread" : "host"
}

function read_function(text,    head, name, ours, stem, context, is_typed, count, parameters, i, kin) {
  sub(/ *\{.*/, "", text)
  sub(/__attribute__\(\(noreturn\)\) /, "", text)
  head = substr(text, 1, index(text, "(") - 1)
  text = substr(text, length(head) + 2)
  sub(/\) *$/, "", text)
  sub(/ +$/, "", head)
  name = substr(head, match(head, identifier "$"))
  if (name ~ /^roc_shmem_host_/) return
  head = substr(head, 1, length(head) - length(name))

  # NVSHMEM's names are filed under ours.
  ours = name
  if (name ~ /^nvshmem/) { sub(/_warp$/, "_wave", ours); sub(/_block$/, "_wg", ours); sub(/reducescatter/, "reduce_scatter", ours) }
  stem = without_prefix(ours)
  sub(/_(wave|wg|grid|on_stream)$/, "", stem)
  context = sub(/^ctx_/, "", stem) ? "ctx_" : ""
  is_typed = sub(types, "", stem)

  names[++total] = name
  stems[total] = context stem
  scopes[total] = (api == "bitcode" ? "bitcode, " : "") scope_of(ours, head) (head ~ /^template/ ? " (template)" : "")
  sub(/^template <[^>]*> /, "", head)
  gsub(/__extension__|static|inline|RS_BOTH|RS_DEVICE|RS_HOST/, "", head)
  lengths[total] = count = split(text, parameters, ",")
  parameters[0] = head

  # The parts in which a stem's typed functions differ are those of type T.
  kin = kins[total] = is_typed ? api SUBSEP context stem SUBSEP count SUBSEP (name ~ /_on_stream$/) : ""
  for (i = 0; i <= count; i++) {
    parts[total, i] = tidy(parameters[i])
    if (!is_typed) continue
    if (!((kin, i) in first)) first[kin, i] = parts[total, i]
    else if (first[kin, i] != parts[total, i]) varies[kin, i] = 1
  }
}

function read_enum(text,    count, members, i) {
  print_name($3, "type")
  count = split(substr(text, index(text, "{") + 1), members, ",")
  for (i = 1; i <= count; i++) print_name(substr(members[i], match(members[i], identifier), RLENGTH), "constant")
}

function read_macro(name) {
  if (sub(/\(.*/, "", name)) print_name(name, name ~ /^shmem/ ? "C11 generics and C++ overloads, host" : "macro")
  else print_name(name, "macro")
}

{
  api = $1
  line = substr($0, length(api) + 2)
  if ($2 == "#define") read_macro($3)
  else if ($2 == "using") print_name($3, "type")
  else if ($2 == "enum" && api == "hip") read_enum(line)
  else if ($3 ~ /^detail::Fence/) read_function("RS_BOTH void " $(NF - 2) "()")
  else if ($4 == "VERSION[]") print_name("rocshmem::VERSION", "constant")
  else if ($2 == "constexpr" || $2 == "RS_HANDLE") print_name($4, "constant")
  else if (api == "c" && $NF ~ /^shmemx?_[a-z_]*_t$/) print_name($NF, "type")
  else if (api != "c" || line ~ /\) *$/ && line !~ /^ *(return|typedef) |__align/) read_function(line)
}

END {
  for (n = 1; n <= total; n++) {
    for (i = 0; i <= lengths[n]; i++) {
      part = (kins[n], i) in varies ? generic(parts[n, i], i == 0) : parts[n, i]
      if (i == 0) signature = part (part ~ /\*$/ ? "" : " ") "NAME("
      else signature = signature (i > 1 ? ", " : "") part
    }
    print names[n] "\t" stems[n] "\t" scopes[n] "\t" signature ")"
  }
}
