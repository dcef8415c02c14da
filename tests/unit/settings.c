/* The forms that a setting may take, and where it is looked for. */
#include "common/settings.h"
#include "support/check.h"

static struct rs_settings settings;

#define GIB ((int64_t)1 << 30)
#define SECOND ((int64_t)RS_SECOND)
enum { REFUSED = -1 };

static void expect(const char *name, const char *text, int64_t expected) {
  const struct rs_setting *setting = rs_setting_table;
  while (strcmp(setting->name, name) != 0) CHECK(++setting < rs_setting_table + rs_setting_count);
  struct rs_text problem = {0};
  int64_t value;
  if (!rs_setting_parse(setting, text, &value, &problem)) value = REFUSED;
  CHECK_THAT(value == expected, "%s=\"%s\" gives %lld", name, text, (long long)value);
  CHECK_EQUAL(problem.length > 0, expected == REFUSED);
}

#define EXPECT_ALL(name, expected, ...)                                             \
  do {                                                                              \
    const char *const texts[] = {__VA_ARGS__};                                      \
    for (size_t i = 0; i < RS_LENGTH(texts); i++) expect(name, texts[i], expected); \
  } while (0)

static void sizes(void) {
  EXPECT_ALL("HEAP_SIZE", 2 * GIB, "2G", "2g", "2GiB", "2gb", " 2 G ", "2048M", "2097152k", "2147483648", "2.0G",
             "2.G");
  EXPECT_ALL("HEAP_SIZE", 3 * GIB / 2, "1.5 GB", "1536MiB", "1610612736 bytes");
  EXPECT_ALL("HEAP_SIZE", 103, ".1k");
  EXPECT_ALL("HEAP_SIZE", 2048 * GIB, "2T");
  EXPECT_ALL("HEAP_SIZE", REFUSED, "", "G", ".", "-1", "2X", "2GG", "2 G B", "1,5G", "1.2.3", "0x10", "1e9", "3T",
             "9999999999999999999T", "18446744073709551617");
}

static void times(void) {
  EXPECT_ALL("TIMEOUT", 120 * SECOND, "120", "120s", "120 sec", "2m", "2MIN", "120000ms");
  EXPECT_ALL("TIMEOUT", 1800 * SECOND, "0.5h");
  EXPECT_ALL("TIMEOUT", 1000, "0.000001");
  EXPECT_ALL("TIMEOUT", 1, "0.00000000001");
  EXPECT_ALL("TIMEOUT", REFUSED, "inf", "nan", "+1", "soon", "-1", "5 days", "99999999999h");
}

static void flags(void) {
  EXPECT_ALL("CHECK", 1, "1", "true", "ON", "Yes", "y", " on ");
  EXPECT_ALL("CHECK", 0, "0", "FALSE", "off", "no", "N");
  EXPECT_ALL("CHECK", REFUSED, "2", "10", "onn", "o", "on|off", "");
}

static void counts_and_choices(void) {
  EXPECT_ALL("RING_SLOTS", 2, "2", " 002 ");
  EXPECT_ALL("RING_SLOTS", 1 << 20, "1048576");
  EXPECT_ALL("RING_SLOTS", REFUSED, "1", "1048577", "2.5", "4k", "four");
  EXPECT_ALL("CHAOS", INT64_MAX - 1, "9223372036854775806");
  EXPECT_ALL("HEAP", RS_HEAP_DEVICE, "device", "DEVICE ");
  EXPECT_ALL("HEAP", REFUSED, "dev", "devices", "true");
  EXPECT_ALL("RDMA", RS_ON, "on", "1", "true");
  EXPECT_ALL("RDMA", RS_OFF, "off", "0", "no");
}

static void expect_range(const struct rs_setting *setting, long double outside) {
  struct rs_text variable = {0}, text = {0}, range = {0}, problem = {0};
  rs_text_add(&variable, "ROC_SHMEM_%s", setting->name);
  rs_text_add(&text, "%.0Lf", outside);
  if (setting->form == RS_FORM_COUNT)
    rs_text_add(&range, "from %lld to %lld", (long long)setting->least, (long long)setting->most);
  else if (setting->form == RS_FORM_SIZE)
    rs_text_add(&range, "from %s to %s", rs_text_of_size((size_t)setting->least).chars,
                rs_text_of_size((size_t)setting->most).chars);
  else
    rs_text_add(&range, "from 0 to 292 years");
  setenv(variable.chars, text.chars, 1);
  CHECK_THAT(!rs_setting_read(setting, &(int64_t){0}, &problem), "%s=%s", variable.chars, text.chars);
  CHECK_THAT(
      strstr(problem.chars, variable.chars) && strstr(problem.chars, text.chars) && strstr(problem.chars, range.chars),
      "%s", problem.chars);
}

static void every_number_is_told_its_range(void) {
  for (const struct rs_setting *setting = rs_setting_table; setting < rs_setting_table + rs_setting_count; setting++) {
    const bool is_time = setting->form == RS_FORM_SECONDS;
    if (!is_time && setting->form != RS_FORM_SIZE && setting->form != RS_FORM_COUNT) continue;
    expect_range(setting, (long double)setting->least - 1);
    expect_range(setting, (long double)(is_time ? INT64_MAX / SECOND : setting->most) + 1);
  }
}

static void defaults_are_valid(void) {
  clearenv();
  CHECK(!rs_settings_read(&settings, RS_FAILURE_EXIT));
  CHECK_EQUAL(settings.hang_report, 60 * SECOND);
  CHECK(settings.link_timeout > 20 * SECOND && settings.link_timeout < 30 * SECOND);
  CHECK(!settings.check && !settings.chaos && !settings.timeout);
  CHECK_EQUAL(settings.gpu, -1);
}

static void our_names_come_first(void) {
  static const char *const rising[][2] = {{"SMA_SYMMETRIC_SIZE", "1gigabyte"},
                                          {"SHMEM_SYMMETRIC_SIZE", "2G"},
                                          {"ROCSHMEM_HEAP_SIZE", "3G"},
                                          {"ROC_SHMEM_HEAP_SIZE", "4G"}};
  clearenv();
  for (size_t i = 0; i < RS_LENGTH(rising); i++) {
    setenv(rising[i][0], rising[i][1], 1);
    CHECK(!rs_settings_read(&settings, RS_FAILURE_EXIT));
    CHECK_EQUAL(settings.heap_size, (int64_t)(i + 1) * GIB);
  }
}

static void read_with(const char *variable, const char *text) {
  clearenv();
  setenv(variable, text, 1);
  CHECK(!rs_settings_read(&settings, RS_FAILURE_EXIT));
}

static void expect_trace(const char *text, const char *expected) {
  read_with("ROC_SHMEM_TRACE", text);
  CHECK_THAT(!strcmp(settings.trace, expected), "\"%s\" gives \"%s\"", text, settings.trace);
}

static void text_loses_its_outer_whitespace(void) {
  expect_trace("\t My Trace.json \r\n", "My Trace.json");
  read_with("ROCSHMEM_USE_IB_HCA", "mlx5_0\r");
  CHECK(!strcmp(settings.nic, "mlx5_0"));
}

static void blank_is_unset(void) {
  static const char *const variables[] = {"ROC_SHMEM_HEAP_SIZE", "SHMEM_SYMMETRIC_SIZE", "SMA_SYMMETRIC_SIZE",
                                          "SHMEM_DEBUG",         "ROC_SHMEM_NIC",        "ROCSHMEM_GPU"};
  for (size_t i = 0; i < 2 * RS_LENGTH(variables); i++) {
    read_with(variables[i / 2], i % 2 ? " \t\r\n" : "");
    CHECK(settings.heap_size == -1 && !settings.debug && !*settings.nic && settings.gpu == -1);
  }
  setenv("SHMEM_SYMMETRIC_SIZE", "\r", 1);
  setenv("SMA_SYMMETRIC_SIZE", " 2G\r", 1);
  CHECK(!rs_settings_read(&settings, RS_FAILURE_EXIT));
  CHECK_EQUAL(settings.heap_size, 2 * GIB);
}

static void text_takes_switch_words(void) {
  static const char *const words[] = {"0", "1", "Off ", " ON", "FALSE", "true\r", "no", "Yes"};
  for (size_t i = 0; i < RS_LENGTH(words); i++) expect_trace(words[i], i % 2 ? "roc_shmem-trace.json" : "");
  expect_trace("./0", "./0");
  expect_trace("offset", "offset");
  read_with("ROC_SHMEM_NIC", "off");
  CHECK(!*settings.nic);
}

static void settings_outside_the_table(void) {
  const struct rs_setting gpu = {
      .name = "CPU_GPU", .fallback = "apu", .choices = "apu|discrete", .form = RS_FORM_CHOICE};
  struct rs_text problem = {0};
  int64_t value;
  read_with("ROC_SHMEM_CPU_GPU", " ");
  CHECK(rs_setting_read(&gpu, &value, &problem) && value == 0);
  read_with("ROCSHMEM_CPU_GPU", "Discrete\r");
  CHECK(rs_setting_read(&gpu, &value, &problem) && value == 1);
  read_with("ROC_SHMEM_CPU_GPU", "big\r");
  CHECK(!rs_setting_read(&gpu, &value, &problem) && value == 1);
  CHECK(!strcmp(problem.chars, "ROC_SHMEM_CPU_GPU is \"big\"; it must be one of apu|discrete"));
}

int main(int argc, char **argv) {
  static const struct test_case cases[] = {TEST_CASE(sizes),
                                           TEST_CASE(times),
                                           TEST_CASE(flags),
                                           TEST_CASE(counts_and_choices),
                                           TEST_CASE(every_number_is_told_its_range),
                                           TEST_CASE(defaults_are_valid),
                                           TEST_CASE(our_names_come_first),
                                           TEST_CASE(text_loses_its_outer_whitespace),
                                           TEST_CASE(blank_is_unset),
                                           TEST_CASE(text_takes_switch_words),
                                           TEST_CASE(settings_outside_the_table)};
  RUN_CASES(cases, argc, argv);
}
