/* The automata of =~, against the C library's matcher. */
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "unit.h"

#include "base/memory.h"
#include "base/text.h"
#include "lang/regex/regex.h"

static unsigned seed = 1;

#define PICK(array) (array)[(size_t)rand_r(&seed) % COUNT_OF(array)]

/* Anchors stay outside groups, as glibc mismatches some that are repeated. */
static void write_pattern(struct text *out, unsigned depth)
{
    static const char *const atoms[] = {"a",    "b",    "c",     ".",           "[ab]", "[^a]",
                                        "[]a]", "[a-]", "[a-c]", "[[:digit:]]", "\\.",  "\\w"};
    static const char *const repeats[] = {"", "", "", "*", "+", "?", "{2}", "{1,}", "{0,2}"};
    do {
        text_append(out, depth == 0 && rand_r(&seed) % 3 == 0 ? "^" : "");
        for (int count = 1 + rand_r(&seed) % 3; count; count--) {
            bool is_group = depth < 2 && rand_r(&seed) % 5 == 0;
            text_append(out, is_group ? "(" : PICK(atoms));
            if (is_group)
                write_pattern(out, depth + 1);
            text_printf(out, "%s%s", is_group ? ")" : "", PICK(repeats));
        }
        text_append(out, depth == 0 && rand_r(&seed) % 3 == 0 ? "$|" : "|");
    } while (rand_r(&seed) % 4 == 0);
    out->length--;
}

static unsigned count_agreed_matches(const char *pattern, const struct automaton *automaton)
{
    static const char letters[] = {'a', 'a', 'b', 'b', 'c', '.', '1', ']', '-', '\xe9'};
    unsigned matches = 0;
    regex_t oracle;
    assert_int_equal(regcomp(&oracle, pattern, REG_EXTENDED | REG_NOSUB), 0);
    for (size_t i = 0; i < 50; i++) {
        char text[10] = "";
        for (size_t at = 0; at < i % sizeof text; at++)
            text[at] = PICK(letters);
        bool expected = regexec(&oracle, text, 0, NULL, 0) == 0;
        if (regex_matches(automaton, text) != expected)
            fail_msg("/%s/ on \"%s\" should give %d\n", pattern, text, expected);
        matches += expected;
    }
    regfree(&oracle);
    return matches;
}

static void random_patterns_match_as_in_regexec(void **state)
{
    (void)state;
    unsigned matches = 0;
    for (int i = 0; i < 1000; i++) {
        AUTO_TEXT struct text pattern = {0};
        struct arena arena = {0};
        const char *problem;
        write_pattern(&pattern, 0);
        const struct automaton *automaton =
            regex_compile(&arena, text_string(&pattern), false, &problem);
        if (automaton)
            matches += count_agreed_matches(text_string(&pattern), automaton);
        else
            assert_non_null(strstr(problem, "too complex"));
        arena_free(&arena);
    }
    assert_in_range(matches, 10000, 40000);
}

static void escapes_and_literal_patterns_match(void **state)
{
    (void)state;
    static const struct {
        const char *pattern, *matched, *unmatched;
        bool is_literal;
    } cases[] = {{"^\\d\\D\\s\\S\\W$", "1a\tb-", "1a\tb_", false},
                 {"a\\/[\\/]\\n\\t", "a//\n\t", "a/\\\n\t", false},
                 {"^(|a)b{,2}$", "abb", "abbb", false},
                 {"(^a|b$)+c?", "cb", "cabc", false},
                 {"^$", "", "a", false},
                 {"(a.*|[", "x(a.*|[", "ab", true}};
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *problem;
        const struct automaton *automaton =
            regex_compile(&arena, cases[i].pattern, cases[i].is_literal, &problem);
        assert_non_null(automaton);
        assert_true(regex_matches(automaton, cases[i].matched));
        assert_false(regex_matches(automaton, cases[i].unmatched));
    }
    arena_free(&arena);
}

static void a_bad_pattern_is_explained(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"*.log", "not a wildcard"},     {"(a", "( that is never"},
        {"[a", "[ that is never"},       {"[z-a]", "backwards"},
        {"[[:word:]]", "unknown class"}, {"[[.a.]]", "collating"},
        {"(a)\\1", "back-reference"},    {"a\\", "backslash"},
        {"\\b", "does not know"},        {"a{2,1}", "malformed count"},
        {"a{256}", "0 to 255"},          {"(a{255}){255}", "too long"}};
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *problem;
        assert_null(regex_compile(&arena, cases[i][0], false, &problem));
        assert_non_null(strstr(problem, cases[i][1]));
    }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_patterns_match_as_in_regexec),
        cmocka_unit_test(escapes_and_literal_patterns_match),
        cmocka_unit_test(a_bad_pattern_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
