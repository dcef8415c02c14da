/* roc_shmem-hip-rewrite IN.ii OUT.ii: turns preprocessed HIP into C++ that a host compiler accepts.
 *
 * It splits the input into tokens and attaches edits to them. What lies between tokens (white space, comments, line
 * markers, pragmas) is copied as it is, and no edit holds a newline, so every token keeps its line. */
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct token {
  const char *text;
  int length;
  const char *before, *instead, *after; /* edits */
};

static const char *input_name;
static const char *input, *input_end;
static struct token *tokens;
static long token_count;

static _Noreturn void fail_on_file(const char *name) {
  fprintf(stderr, "roc_shmem-hip-rewrite: %s: %s\n", name, strerror(errno));
  exit(1);
}

/* Reports an error in the compiler's format, at the place in the source that the line markers give. */
static _Noreturn void fail_at(long index, const char *message) {
  char file[1024];
  long line = 1;
  snprintf(file, sizeof file, "%s", input_name);
  for (const char *at = input, *end; (end = strchr(at, '\n')) && end < tokens[index].text; at = end + 1) {
    if (*at != '#' || sscanf(at, "# %ld \"%1023[^\"]", &line, file) < 1) line++;
  }
  fprintf(stderr, "%s:%ld: error: %s\n", file, line, message);
  exit(1);
}

/* The edits live until the program ends. */
__attribute__((format(printf, 1, 2))) static char *format(const char *pattern, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, pattern);
  const int length = vasprintf(&text, pattern, arguments);
  va_end(arguments);
  if (length < 0) fail_on_file(input_name);
  return text;
}

/* Tokens */

static bool is_word_character(char c) { return isalnum((unsigned char)c) || c == '_' || c == '$' || c & 0x80; }

static const char *past(const char *at, const char *terminator) {
  const char *found = memmem(at, (size_t)(input_end - at), terminator, strlen(terminator));
  return found ? found + strlen(terminator) : input_end;
}

static const char *skip_between_tokens(const char *at) {
  for (;;) {
    if (isspace((unsigned char)*at)) {
      at++;
    } else if (*at == '#' || (at[0] == '/' && at[1] == '/')) {
      at = past(at, "\n");
    } else if (at[0] == '/' && at[1] == '*') {
      at = past(at + 2, "*/");
    } else {
      return at;
    }
  }
}

static const char *skip_quoted(const char *at) {
  const char quote = *at++;
  while (*at && *at != quote && *at != '\n') at += at[0] == '\\' && at[1] ? 2 : 1;
  return *at == quote ? at + 1 : at;
}

static const char *skip_raw_string(const char *quote) {
  char terminator[20];
  snprintf(terminator, sizeof terminator, ")%.*s\"", (int)strcspn(quote + 1, "("), quote + 1);
  return past(quote + 1, terminator);
}

/* Punctuation comes one character at a time, but for :: and ->, so that each > can close a template. */
static const char *skip_token(const char *start) {
  const char *at = start;
  if (*at == '"' || *at == '\'') return skip_quoted(at);
  if (!is_word_character(*at)) return at + (strncmp(at, "::", 2) == 0 || strncmp(at, "->", 2) == 0 ? 2 : 1);
  const bool number = isdigit((unsigned char)*at);
  while (is_word_character(*at) || (number && (*at == '.' || (*at == '\'' && is_word_character(at[1]))))) at++;
  const bool raw = *at == '"' && at[-1] == 'R' && start + strspn(start, "uUL8") == at - 1;
  return raw ? skip_raw_string(at) : at;
}

static void split_into_tokens(void) {
  long capacity = 0;
  for (const char *at = skip_between_tokens(input); at < input_end;) {
    if (token_count == capacity) {
      capacity = capacity ? 2 * capacity : 4096;
      tokens = realloc(tokens, (size_t)capacity * sizeof *tokens);
      if (!tokens) fail_on_file(input_name);
    }
    const char *end = skip_token(at);
    tokens[token_count++] = (struct token){.text = at, .length = (int)(end - at)};
    at = skip_between_tokens(end);
  }
}

static bool exists(long i) { return i >= 0 && i < token_count; }

static bool is(long i, const char *text) {
  return exists(i) && *tokens[i].text == *text && strlen(text) == (size_t)tokens[i].length &&
         memcmp(tokens[i].text, text, strlen(text)) == 0;
}

static bool is_any(long i, const char *characters) {
  return exists(i) && tokens[i].length == 1 && strchr(characters, *tokens[i].text);
}

/* Whether the tokens from `i` on spell `text`, with nothing between them. */
static bool spells(long i, const char *text) { return exists(i) && strncmp(tokens[i].text, text, strlen(text)) == 0; }

/* A word that can be part of a kernel's name, as opposed to a keyword that can stand before one. */
static bool is_name(long i) {
  static const char *const keywords[] = {"return", "else", "do", "if", "while", "for", "switch", "constexpr", "void"};
  if (!exists(i) || !is_word_character(*tokens[i].text)) return false;
  for (size_t k = 0; k < sizeof keywords / sizeof *keywords; k++) {
    if (is(i, keywords[k])) return false;
  }
  return true;
}

/* The bracket that pairs with the one at `start`. */
static long partner(long start) {
  const long step = is_any(start, "([{") ? 1 : -1;
  for (long i = start, depth = 0; exists(i); i += step) {
    depth += is_any(i, "([{") - is_any(i, ")]}");
    if (depth == 0) return i;
  }
  fail_at(start, "unbalanced bracket");
}

/* Launches */

/* The < that opens the template arguments that end at `close`. */
static long template_start(long close) {
  for (long i = close, depth = 0; exists(i) && !is_any(i, ";([{"); i--) {
    if (is_any(i, ")]}")) {
      i = partner(i);
    } else if (is(i, "<") && spells(i - 1, "<<")) {
      i--;
    } else if (!spells(i, "<=") && (i == close || !spells(i, ">="))) {
      depth += is(i, ">") - is(i, "<");
      if (depth == 0) return i;
    }
  }
  fail_at(close, "cannot find the start of the kernel's template arguments; put any comparison or shift in brackets");
}

/* Whether a ( or [ after token `i` would call or index it. */
static bool ends_operand(long i) {
  if (is(i, "]")) return !is(i - 1, "]") || !is(partner(i) + 1, "["); /* not an [[attribute]] */
  if (is(i, ")")) return is_name(partner(i) - 1) || is(partner(i) - 1, ">") || is(partner(i) + 1, "*");
  return is_name(i) || is(i, ">");
}

/* The first token of the postfix expression that ends at `last`. */
static long kernel_start(long last) {
  for (long i = last;;) {
    if (is_any(i, ")]")) {
      i = partner(i);
      if (!ends_operand(i - 1)) return i;
      i--;
      continue;
    }
    if (is(i, ">")) i = template_start(i) - 1;
    if (!is_name(i)) fail_at(last + 1, "expected a kernel before '<<<'");
    if (is(i - 1, "template")) i--;
    if (!is(i - 1, "::") && !is(i - 1, ".") && !is(i - 1, "->")) return i;
    if (is(i - 1, "::") && !is_name(i - 2) && !is(i - 2, ">") &&
        !(is(i - 2, ")") && is(partner(i - 2) - 1, "decltype"))) {
      return i - 1;
    }
    i -= 2;
  }
}

/* The >>> that ends the launch shape. Template arguments inside the shape may end in >>> too, but then it is not
   followed by the last argument list of the statement. */
static long shape_end(long open) {
  long found = -1;
  for (long i = open + 3; exists(i) && !is_any(i, ";)]}") && !spells(i, "<<<"); i++) {
    if (spells(i, ">>>") && is(i + 3, "(")) found = i;
    if (is_any(i, "([{")) i = partner(i);
  }
  if (found < 0) fail_at(open, "expected '>>>' and the kernel's arguments after '<<<'");
  return found;
}

/* The tokens from `first` to `last` on one line. */
static char *spell(long first, long last) {
  char *text = format("%s", "");
  for (long i = first; i <= last; i++) {
    const bool apart = i > first && tokens[i - 1].text + tokens[i - 1].length != tokens[i].text;
    char *longer = format("%s%s%.*s", text, apart ? " " : "", tokens[i].length, tokens[i].text);
    free(text);
    text = longer;
  }
  return text;
}

static void replace_chevrons(long first, const char *text) {
  tokens[first].instead = text;
  tokens[first + 1].instead = tokens[first + 2].instead = "";
}

/* Makes the text of hipLaunchKernelGGL, which hip_cpu_launch.h explains. */
static void rewrite_launch(long open) {
  const long first = kernel_start(open - 1), close = shape_end(open);
  char *kernel = spell(first, open - 1);
  tokens[first].before = format(
      " ::hip_cpu::chevrons([&](auto hip_cpu_f) -> decltype(hip_cpu_f(%s)) { return hip_cpu_f(%s); }, "
      "[&](const auto &...hip_cpu_a) -> decltype(%s(hip_cpu_a...)) { return ",
      kernel, kernel, kernel);
  free(kernel);
  replace_chevrons(open, "(hip_cpu_a...); }, ::hip_cpu::shape(");
  replace_chevrons(close, "))");

  /* NULL would be deduced as an integer on its way to a template kernel. */
  for (long i = close + 4, end = partner(close + 3); i < end; i++) {
    if (is_any(i, "([{")) i = partner(i);
    if (is(i, "__null") && is_any(i - 1, "(,") && is_any(i + 1, ",)")) tokens[i].instead = "nullptr";
  }
}

/* Dynamic shared memory */

static bool is_shared_mark(long i) {
  return is(i, "__attribute__") && is(i + 1, "(") && is(i + 2, "(") && is(i + 3, ")") && is(i + 5, "thread_local");
}

/* Turns `extern __shared__ T name[];` into the text of HIP_DYNAMIC_SHARED. */
static void rewrite_shared(long mark) {
  long storage = -1, start = mark;
  while (exists(start - 1) && !is_any(start - 1, ";{}")) start--;
  bool unbound = false;
  for (long i = start; exists(i); i++) {
    if (is(i, "extern")) storage = i;
    if (storage >= 0 && is_name(i) && is(i + 1, "[") && is(i + 2, "]")) {
      tokens[storage].instead = "static";
      tokens[i].before = "(&";
      tokens[i].after = ")";
      unbound = true;
    }
    if (unbound && is_any(i, ",;")) {
      tokens[i].before = " __attribute__((unused)) = ::hip_cpu::dynamic_shared{}";
      unbound = false;
    }
    if (is(i, ";")) return;
    if (is_any(i, "([{")) i = partner(i);
  }
}

static void rewrite(void) {
  for (long i = 0; i < token_count; i++) {
    if (spells(i, "<<<") && !is(i - 1, "operator")) rewrite_launch(i);
    if (is_shared_mark(i)) rewrite_shared(i);
    /* It cannot be a macro, because the standard library uses the same word as the name of an attribute. */
    if (is(i, "__noinline__") && !is_any(i - 1, "([,") && !is(i - 1, "::"))
      tokens[i].instead = "__attribute__((noinline))";
  }
}

/* Files */

static void read_input(void) {
  FILE *file = fopen(input_name, "r");
  if (!file) fail_on_file(input_name);
  char *text = NULL;
  size_t size = 0;
  do {
    text = realloc(text, 2 * size + BUFSIZ + 1);
    if (!text) fail_on_file(input_name);
    size += fread(text + size, 1, size + BUFSIZ, file);
    if (ferror(file)) fail_on_file(input_name);
  } while (!feof(file));
  fclose(file);
  text[size] = '\0';
  input = text;
  input_end = text + size;
}

static void write_output(const char *name) {
  FILE *file = fopen(name, "w");
  if (!file) fail_on_file(name);
  const char *copied = input;
  for (const struct token *token = tokens; token != tokens + token_count; token++) {
    if (!token->before && !token->instead && !token->after) continue;
    fwrite(copied, 1, (size_t)(token->text - copied), file);
    copied = token->text + token->length;
    if (token->before) fputs(token->before, file);
    fprintf(file, "%.*s", token->instead ? (int)strlen(token->instead) : token->length,
            token->instead ? token->instead : token->text);
    if (token->after) fputs(token->after, file);
  }
  fwrite(copied, 1, (size_t)(input_end - copied), file);
  if (ferror(file) || fclose(file) != 0) fail_on_file(name);
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("usage: roc_shmem-hip-rewrite IN.ii OUT.ii\n", stderr);
    return 2;
  }
  input_name = argv[1];
  read_input();
  split_into_tokens();
  rewrite();
  write_output(argv[2]);
  return 0;
}
