/* The forms that people type for a setting. Nothing here depends on the locale. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/settings.h"

static const char *skip_spaces(const char *text) { return text + strspn(text, RS_WHITESPACE); }

int rs_setting_find_word(const char *list, const char *text) {
  text = skip_spaces(text);
  for (int position = 0; *list; position++) {
    const size_t length = strcspn(list, "|");
    if (!strncasecmp(list, text, length) && !*skip_spaces(text + length)) return position;
    list += length + (list[length] == '|');
  }
  return -1;
}

const char *rs_read_decimal(const char *text, long double *number) {
  char *end;
  text = skip_spaces(text);
  /* The program's locale may have another decimal point. A long double holds any count exactly, as a double cannot. */
  const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  *number = strtold_l(text, &end, plain);
  freelocale(plain);
  return end > text && end == text + strspn(text, "0123456789.") ? skip_spaces(end) : NULL;
}

static bool round_up(long double number, int64_t *value) {
  if (number > (long double)INT64_MAX) return false;
  *value = (int64_t)number;
  *value += (long double)*value < number;
  return true;
}

static bool parse_size(const char *text, int64_t *value) {
  long double number;
  const char *unit = rs_read_decimal(text, &number);
  if (!unit) return false;
  if (!*unit || rs_setting_find_word("b|byte|bytes", unit) >= 0) return round_up(number, value);
  const int spelling = rs_setting_find_word("k|kb|kib|m|mb|mib|g|gb|gib|t|tb|tib", unit);
  return spelling >= 0 && round_up(number * (long double)((uint64_t)1 << (10 * (spelling / 3 + 1))), value);
}

static bool parse_seconds(const char *text, int64_t *value) {
  static const long double units[] = {1e6L, 1e9L, 1e9L, 60e9L, 60e9L, 3600e9L};
  long double number;
  const char *unit = rs_read_decimal(text, &number);
  if (!unit) return false;
  const int spelling = *unit ? rs_setting_find_word("ms|s|sec|m|min|h", unit) : 1;
  /* The cast drops the error of a fraction such as 0.3, which would otherwise be rounded up to a nanosecond. */
  return spelling >= 0 && round_up((double)(number * units[spelling]), value);
}

static bool parse_count(const char *text, int64_t *value) {
  long double number;
  const char *rest = rs_read_decimal(text, &number);
  return rest && !*rest && round_up(number, value) && (long double)*value == number;
}

static bool parse_flag(const char *text, int64_t *value) {
  const int spelling = rs_setting_find_word("0|1|off|on|false|true|no|yes|n|y", text);
  *value = spelling & 1;
  return spelling >= 0;
}

static bool parse_choice(const char *choices, const char *text, int64_t *value) {
  int64_t flag;
  *value = rs_setting_find_word(choices, text);
  if (*value < 0 && parse_flag(text, &flag)) *value = rs_setting_find_word(choices, flag ? "on" : "off");
  return *value >= 0;
}

bool rs_setting_parse(const struct rs_setting *setting, const char *text, int64_t *value, struct rs_text *problem) {
  switch (setting->form) {
    case RS_FORM_CHOICE:
      if (parse_choice(setting->choices, text, value)) return true;
      rs_text_add(problem, "one of %s", setting->choices);
      break;
    case RS_FORM_SIZE:
      if (parse_size(text, value) && *value >= setting->least && *value <= setting->most) return true;
      rs_text_add(problem, "a size such as 512M or 1.5GiB, from %s to %s",
                  rs_text_of_size((size_t)setting->least).chars, rs_text_of_size((size_t)setting->most).chars);
      break;
    case RS_FORM_COUNT:
      if (parse_count(text, value) && *value >= setting->least && *value <= setting->most) return true;
      rs_text_add(problem, "a whole number from %lld to %lld", (long long)setting->least, (long long)setting->most);
      break;
    case RS_FORM_SECONDS:
      if (parse_seconds(text, value)) return true;
      rs_text_add(problem, "a time such as 30, 0.5s or 2min, from 0 to 292 years");
      break;
    case RS_FORM_FLAG:
      if (parse_flag(text, value)) return true;
      rs_text_add(problem, "on or off (1, true, yes; 0, false, no)");
      break;
    case RS_FORM_TEXT: rs_text_add(problem, "a number"); break;
  }
  return false;
}
