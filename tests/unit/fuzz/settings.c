/* Any text is either refused with a reason, or gives a value that its setting allows. */
#include "common/settings.h"

#include <string.h>

#include "require.h"

static void check(const struct rs_setting *setting, const char *text) {
  struct rs_text problem = {0}, plain = {0};
  int64_t value, again,
      most = setting->form == RS_FORM_FLAG      ? 1
             : setting->form == RS_FORM_SECONDS ? INT64_MAX
                                                : setting->most;
  const bool is_accepted = rs_setting_parse(setting, text, &value, &problem);
  REQUIRE(is_accepted == !problem.length);
  if (!is_accepted) return;
  for (const char *bar = setting->choices; *bar; bar++) most += *bar == '|';
  REQUIRE(value >= setting->least && value <= most);
  if (setting->form != RS_FORM_SIZE && setting->form != RS_FORM_COUNT) return;
  rs_text_add(&plain, "%lld", (long long)value);
  REQUIRE(rs_setting_parse(setting, plain.chars, &again, &problem) && again == value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
  if (!bytes) return 0;
  char *text = strndup((const char *)data + 1, bytes - 1);
  check(&rs_setting_table[data[0] % rs_setting_count], text);
  free(text);
  return 0;
}
