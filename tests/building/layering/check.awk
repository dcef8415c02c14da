# Reads lines of `OBJECT: SYMBOL KIND ...` from nm. Using another file's variable counts as calling it.

BEGIN {
  # Highest first. A folder that is not named here belongs to its parent's layer.
  count = split("host/api host/runtime host/diagnostics host/experts host/gpu host/collectives host/messages host/layout host/rma host/checker " \
                "host/memory host/topology host/bootstrap host " \
                "transport transport/proxy transport/net transport/net/drivers transport/local common", layers)
  for (i = 1; i <= count; i++) height[layers[i]] = count - i
}

function fail(message) { print message; failures++ }

function layer_of(path) {
  while (sub(/\/[^\/]*$/, "", path)) if (path in height) return path
  return ""
}

{
  file = $0
  sub(/\.o: .*/, "", file)
  sub(/.*\.dir\/(\.\/)?/, "", file)
  sub(/.*\.o: /, "")
  if (!(file in layer)) {
    files[++file_count] = file
    if ((layer[file] = layer_of(file)) == "") fail(file " is in no layer; add its folder to tests/building/layering/check.awk")
  }
  if ($2 ~ /^[Uvw]$/) needs[file, ++need_count[file]] = $1
  else home[$1] = file
}

# Depth first. path[1..depth] are the files on the way here, and by[d] is what path[d] takes from the next.
function visit(file, depth,    i, other, d, text) {
  path[depth] = file
  depth_of[file] = depth
  for (i = 1; i <= need_count[file]; i++) {
    if (!(needs[file, i] in home)) continue
    other = home[by[depth] = needs[file, i]]
    uses++
    if (layer[file] == "" || layer[other] == "") continue
    if (height[layer[other]] > height[layer[file]]) {
      fail("upward: " file " uses " by[depth] " of " other "; move it down, or go through src/host/hooks.h")
    } else if (depth_of[other]) {
      text = "circle: " other
      for (d = depth_of[other]; d <= depth; d++) text = text " uses " by[d] " of " home[by[d]] (d < depth ? ", which" : "")
      fail(text)
    } else if (!(other in is_done)) {
      visit(other, depth + 1)
    }
  }
  depth_of[file] = 0
  is_done[file] = 1
}

END {
  for (f = 1; f <= file_count; f++) if (!(files[f] in is_done)) visit(files[f], 1)
  if (!uses) fail("no file uses another; nm's output was not understood")
  print file_count + 0 " files, " uses + 0 " uses, " failures + 0 " against the rule"
  exit failures > 0
}
