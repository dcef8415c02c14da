/* Finds the settings in the environment. */
#include "common/settings.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/loader.h"

#define DESCRIBE(field, name, form, scope, fallback, least, most, choices, help) \
  {#name, fallback, choices, help, RS_FORM_##form, RS_SCOPE_##scope, least, most, offsetof(struct rs_settings, field)},
const struct rs_setting rs_setting_table[] = {RS_SETTINGS(DESCRIBE)};
const size_t rs_setting_count = RS_LENGTH(rs_setting_table);

static const char *const prefixes[] = {"ROC_SHMEM_", "ROCSHMEM_"};

/* The standard's variables and AMD's older ones, in order of precedence, after our own names. */
static const struct alias {
  const char *setting, *variable;
  bool is_standard;
} aliases[] = {
    {"HEAP_SIZE", "SHMEM_SYMMETRIC_SIZE", true},
    {"HEAP_SIZE", "SMA_SYMMETRIC_SIZE", true},
    {"HEAP_SIZE", "NVSHMEM_SYMMETRIC_SIZE", true},
    {"DEBUG", "SHMEM_DEBUG", true},
    {"DEBUG", "SMA_DEBUG", true},
    {"VERSION", "SHMEM_VERSION", true},
    {"VERSION", "SMA_VERSION", true},
    {"INFO", "SHMEM_INFO", true},
    {"INFO", "SMA_INFO", true},
    {"MAX_NUM_CONTEXTS", "ROC_SHMEM_NUM_BLOCKS", false},
    {"NIC", "ROC_SHMEM_USE_IB_HCA", false},
    {"NIC", "ROCSHMEM_USE_IB_HCA", false},
    {"DISABLE_MIXED_IPC", "ROCSHMEM_RO_DISABLE_IPC", false},
};

/* Read by the cpu platform, the compiler wrappers and whatever links the bitcode. */
static const char *const read_elsewhere[] = {"CPU_GPU", "CPU_WAVE_SIZE", "CPU_RESIDENT_GROUPS", "CPU_DEVICES", "CC",
                                             "HIPCC",   "LIB_DIR"};

/* How AMD's variables begin when they tune parts that this library does not have. */
static const char *const without_effect[] = {
    "BACKEND",   "BOOTSTRAP_HOSTID", "BOOTSTRAP_SOCKET_FAMILY", "DEBUG_LEVEL",    "GDA_",
    "HCA_LIST",  "MAX_SYMM_REGIONS", "MAX_WF_BUFFERS",          "NUM_DC",         "SDMA_",
    "SLAB_SIZE", "SQ_SIZE",          "UNIQUEID_WITH_MPI",       "USE_CQ_GPU_MEM", "USE_SQ_GPU_MEM"};

struct source {
  struct rs_text variable;
  char *text; /* without its outer whitespace; the finder's caller frees it */
  bool is_standard;
};

static char *copy_of(const char *text, size_t length) { return memcpy(rs_allocate(length + 1, 1), text, length); }

/* False if the variable is unset or blank. */
static bool look_up(const char *prefix, const char *name, bool is_standard, struct source *source) {
  *source = (struct source){.is_standard = is_standard};
  rs_text_add(&source->variable, "%s%s", prefix, name);
  const char *text = rs_getenv(source->variable.chars);
  if (!text) return false;
  text += strspn(text, RS_WHITESPACE);
  size_t length = strlen(text);
  while (length && strchr(RS_WHITESPACE, text[length - 1])) length--;
  if (length) source->text = copy_of(text, length);
  return length;
}

static struct source find(const struct rs_setting *setting) {
  struct source source;
  for (size_t i = 0; i < RS_LENGTH(prefixes); i++)
    if (look_up(prefixes[i], setting->name, false, &source)) return source;
  for (size_t i = 0; i < RS_LENGTH(aliases); i++)
    if (!strcmp(aliases[i].setting, setting->name) && look_up("", aliases[i].variable, aliases[i].is_standard, &source))
      return source;
  return (struct source){.text = copy_of(setting->fallback, strlen(setting->fallback))};
}

/* A copy that lasts as long as the process, since a thread may hold a setting's text while init reads it again. */
static const char *intern(const char *text) {
  static struct interned {
    struct interned *next;
    char chars[];
  } * _Atomic texts;
  for (const struct interned *known = texts; known; known = known->next)
    if (!strcmp(known->chars, text)) return known->chars;
  struct interned *added = rs_allocate(1, sizeof *added + strlen(text) + 1);
  memcpy(added->chars, text, strlen(text));
  while (!atomic_compare_exchange_weak(&texts, &added->next, added)) continue;
  return added->chars;
}

const char *rs_setting_text(const struct rs_setting *setting) {
  const struct source source = find(setting);
  const char *text = source.text;
  if (setting->form == RS_FORM_TEXT && rs_setting_find_word("0|off|false|no", text) >= 0) text = setting->fallback;
  if (!strcmp(setting->name, "TRACE") && rs_setting_find_word("1|on|true|yes", text) >= 0) text = RS_DEFAULT_TRACE;
  text = intern(text);
  free(source.text);
  return text;
}

static bool number_of(const struct rs_setting *setting, const struct source *source, int64_t *value,
                      struct rs_text *expected) {
  if (!*source->text) return *value = -1, true;
  if (source->is_standard && setting->form == RS_FORM_FLAG) return *value = 1, true;
  /* The standard ignores whatever follows a size's suffix. */
  const size_t length = source->is_standard ? strcspn(source->text, "kKmMgGtT") + 1 : SIZE_MAX;
  char *text = copy_of(source->text, strnlen(source->text, length));
  const bool is_valid = rs_setting_parse(setting, text, value, expected);
  free(text);
  return is_valid;
}

bool rs_setting_read(const struct rs_setting *setting, int64_t *value, struct rs_text *problem) {
  const struct source source = find(setting);
  struct rs_text expected = {0};
  int64_t number;
  const bool is_valid = number_of(setting, &source, &number, &expected);
  if (is_valid)
    *value = number;
  else
    rs_text_add(problem, "%s is \"%.200s\"; it must be %s", source.variable.chars, source.text, expected.chars);
  free(source.text);
  return is_valid;
}

enum rs_status rs_settings_read(struct rs_settings *settings, enum rs_failure_choice on_failure) {
  for (const struct rs_setting *row = rs_setting_table; row < rs_setting_table + rs_setting_count; row++) {
    struct rs_setting setting = *row;
    void *field = (char *)settings + setting.offset;
    struct rs_text problem = {0};
    if (field == &settings->on_failure && on_failure == RS_FAILURE_RETURN) setting.fallback = "return";
    if (setting.form == RS_FORM_TEXT)
      *(const char **)field = rs_setting_text(&setting);
    else if (!rs_setting_read(&setting, field, &problem))
      return RS_FAILURE("%s", problem.chars);
  }
  return RS_OK;
}

enum rs_status rs_settings_compare(const struct rs_settings *own, const struct rs_settings *other, int pe) {
  for (const struct rs_setting *setting = rs_setting_table; setting < rs_setting_table + rs_setting_count; setting++)
    if (setting->scope == RS_SCOPE_JOB &&
        memcmp((const char *)other + setting->offset, (const char *)own + setting->offset, sizeof(int64_t)) != 0)
      return RS_FAILURE(
          "ROC_SHMEM_%s is \"%s\" here, but not on PE %d; give it to every PE, as with mpirun -x, and give all the "
          "same "
          "options",
          setting->name, rs_setting_text(setting), pe);
  return RS_OK;
}

void rs_settings_print(FILE *stream) {
  for (const struct rs_setting *setting = rs_setting_table; setting < rs_setting_table + rs_setting_count; setting++)
    fprintf(stream, "ROC_SHMEM_%-24s %-12s %s%s%s\n", setting->name, rs_setting_text(setting), setting->help,
            *setting->choices ? ": " : "", setting->choices);
}

/* Levenshtein's. */
static size_t edit_distance(const char *typed, const char *known) {
  size_t row[64];
  const size_t length = rs_min(strlen(known), RS_LENGTH(row) - 1);
  for (size_t j = 0; j <= length; j++) row[j] = j;
  for (; *typed; typed++) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= length; j++) {
      const size_t best = rs_min(rs_min(row[j], row[j - 1]) + 1, diagonal + (*typed != known[j - 1]));
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row[length];
}

static void judge_name(const char *variable, const char *prefix) {
  const char *name = variable + strlen(prefix), *nearest = NULL;
  size_t least = SIZE_MAX;
  for (size_t i = 0; i < rs_setting_count + RS_LENGTH(read_elsewhere); i++) {
    const char *known = i < rs_setting_count ? rs_setting_table[i].name : read_elsewhere[i - rs_setting_count];
    const size_t distance = edit_distance(name, known);
    if (distance < least) least = distance, nearest = known;
  }
  if (least == 0) return;
  for (size_t i = 0; i < RS_LENGTH(aliases); i++)
    if (!strcmp(variable, aliases[i].variable)) return;
  for (size_t i = 0; i < RS_LENGTH(without_effect); i++) {
    if (strncmp(name, without_effect[i], strlen(without_effect[i])) != 0) continue;
    rs_warn("%s tunes AMD's library, and has no effect on this one", variable);
    return;
  }
  rs_warn("%s is not a setting; did you mean %s%s?", variable, prefix, nearest);
}

void rs_settings_warn_unknown(void) {
  for (char **entry = environ; *entry; entry++) {
    struct rs_text variable = {0};
    rs_text_add(&variable, "%.*s", (int)strcspn(*entry, "="), *entry);
    for (size_t i = 0; i < RS_LENGTH(prefixes); i++)
      if (!strncmp(variable.chars, prefixes[i], strlen(prefixes[i]))) judge_name(variable.chars, prefixes[i]);
  }
}
