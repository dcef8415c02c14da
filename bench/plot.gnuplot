# Draws time against size from summary.csv in the current folder.
set datafile separator ","
set terminal svg size 1200,800 background "white"
set output "times.svg"
set logscale xy
set xrange [2:1e7]
set yrange [1:1e8]
set xlabel "bytes"
set ylabel "nanoseconds"
set key top left
set grid

set multiplot layout 2,3
do for [panel in "node,put_quiet node,get node,sum tcp,put_quiet tcp,get cluster,sum"] {
  set title panel noenhanced
  peers = "roc_shmem oshmem" . (strstrt(panel, "sum") ? " mpi" : "")
  plot 0 notitle, for [peer in peers] "< grep '^" . panel . ",[0-9]*," . peer . ",' summary.csv" \
       using 3:5:6:7 with yerrorlines title peer noenhanced
}
unset multiplot
