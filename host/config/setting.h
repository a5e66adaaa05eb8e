/* A job or a description of hardware as a tree of settings, each of which knows where it was given.
 */
#ifndef OFFLOAD_CONFIG_SETTING_H
#define OFFLOAD_CONFIG_SETTING_H

#include "config/literal.h"
#include "core/shape.h"
#include "io/json.h"

typedef enum {
    SETTING_GROUP,
    SETTING_LIST,
    SETTING_TEXT,
    SETTING_NUMBER,
    SETTING_BOOL
} SettingType;

typedef LIST(int) LineList;

typedef struct Setting Setting;
struct Setting {
    SettingType type;
    char *path;       /* "rounds.inputs.a"; empty at the root */
    const char *name; /* the last part of the path */
    char *file;       /* NULL for the command line */
    int line;

    LIST(Setting *) children; /* of a group or a list */
    char *text;               /* of the others; a number's or a bool's as it was typed */
    ParsedNumber number;
    bool flag;
    LineList lines; /* of a formula: the file's line for each of its own */
};

/* Fails at a setting's place. */
#define FAIL_AT_SETTING(setting, ...)                                                              \
    (error_set(STATUS_INVALID, __VA_ARGS__), setting_locate(setting), STATUS_INVALID)
void setting_locate(const Setting *setting);

/* An empty group with no parent. */
Status setting_create_root(Setting **root);
/* `*owner` may be NULL. */
void setting_free(Setting *const *owner);
#define SCOPED_SETTING SCOPED(setting_free) Setting

/* Adds an empty group, which the caller may turn into anything else. In a group it takes the place
 * of a setting of that name; in a list, `name` is empty or like "[2]". */
Status setting_add(Setting *parent, const char *name, Setting **child);
/* Makes an empty group into text. */
Status setting_make_text(Setting *setting, const char *text);
/* Makes it into a number or a bool if the word spells one, and otherwise into text. */
Status setting_make_word(Setting *setting, const char *word);
/* Makes it into a copy of a setting, with its place in the file but not its name. */
Status setting_copy(const Setting *from, Setting *to);

/* NULL if there is none, or no group. */
Setting *setting_member(const Setting *group, const char *name);

/* Where a list may stand, anything else counts as a list of one. */
static inline size_t setting_count(const Setting *setting)
{
    return setting->type == SETTING_LIST ? setting->children.count : 1;
}

static inline const Setting *setting_item(const Setting *setting, size_t index)
{
    return setting->type == SETTING_LIST ? setting->children.items[index] : setting;
}

void setting_write_json(const Setting *setting, JsonWriter *json);
/* The same, on the end of a text. */
void setting_append_json(const Setting *setting, Text *text);

/* Parsing. */

#define SETTINGS_MAX_BYTES (4 * MIB) /* of a job with all that it includes */
#define SETTINGS_MAX_NESTING 32

/* Fills the empty `text` with UTF-8, in which every line ends in "\n", and there is no byte-order
 * mark and no NUL. */
Status source_read(const char *path, Text *text);
/* Fills the empty `root`. Included files are looked for in `folder`, which is empty or ends with a
 * slash. */
Status parse_job_file(const char *path, const char *folder, Setting *root);
/* For hardware: it includes nothing, and the paths of a list's items have their index. Free the
 * root whether or not this succeeds. */
Status parse_description(const char *text, const char *file, Setting **root);
/* Makes an empty group into a list, a group or a quoted string as in a job file; anything else is
 * taken whole, as a number, a bool or text. */
Status setting_assign(Setting *setting, const char *value);

/* Typed values. Where `group` has no setting `name`, the value stays as it was. */

/* Checks that this is a group, and that it holds only these names, which end with NULL. */
Status read_check_group(const Setting *group, const char *const *names);

Status read_whole(const Setting *group, const char *name, uint64_t lowest, uint64_t highest,
                  uint64_t *value);
/* A finite number. */
Status read_real(const Setting *group, const char *name, double *value);
Status read_bool(const Setting *group, const char *name, bool *value);
Status read_size(const Setting *group, const char *name, uint64_t *bytes);
/* A list of sizes, or one size. */
Status read_shape(const Setting *group, const char *name, Shape *shape);
/* Not empty. The text is the setting's own. */
Status read_text(const Setting *group, const char *name, const char **text);
/* The index of the text among `choices`, which end with NULL. */
Status read_choice(const Setting *group, const char *name, const char *const *choices, int *index);

/* The text of a setting that is not a group or a list; it is not empty. */
Status setting_text(const Setting *setting, const char **text);
/* Appends the text of each item. */
Status setting_texts(const Setting *setting, Strings *texts);
Status setting_whole(const Setting *setting, uint64_t lowest, uint64_t highest, uint64_t *value);
Status setting_multiple(const Setting *setting, uint32_t least, uint32_t most, uint32_t step,
                        uint32_t *value);

/* A path in two parts, to be joined as they are. */
typedef struct {
    const char *folder, *rest;
} SplitPath;

/* A relative path starts at `job_folder` if it comes from a file, and at the working folder if it
 * comes from the command line. "~/" is the home folder. */
Status setting_path(const Setting *setting, const char *job_folder, SplitPath *path);

#endif
