#include "host/bootstrap/launchers/launcher.h"

#include <dlfcn.h>
#include <string.h>

#include "common/loader.h"

const char *rs_launcher_text(const char *variable) {
  const char *text = rs_getenv(variable);
  return text ? text : "";
}

int rs_launcher_number(const char *variable) {
  static const struct rs_setting count = {.form = RS_FORM_COUNT, .most = INT32_MAX};
  const char *text = rs_getenv(variable);
  if (!text || !text[strspn(text, RS_WHITESPACE)]) return -1;
  struct rs_text expected = {0};
  int64_t value;
  if (rs_setting_parse(&count, text, &value, &expected)) return (int)value;
  RS_FAILURE("%s is \"%.200s\"; it must be %s", variable, text, expected.chars);
  return -1;
}

void *rs_launcher_symbol(void *library, const char *name) {
  void *symbol = dlsym(library, name);
  if (!symbol) rs_fatal("the launcher's library is not usable: %s", dlerror());
  return symbol;
}
