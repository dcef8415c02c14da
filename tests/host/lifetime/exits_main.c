void run_job(long *global);

int main(void) {
  static long global;
  run_job(&global);
  return 0;
}
