// Whether a mount keeps what is written.
#include "diagnose/check/soundness_rules.h"

#include "base/text.h"
#include "diagnose/thresholds.h"

static bool add_damage(char **text, const struct damage *damage, const char *kind)
{
    if (!(damage->blocks > 0))
        return false;
    text_append(text, "%s%.0f block%s %s, the first at offset %.0f", *text ? "; " : "",
                damage->blocks, plural(damage->blocks), kind, damage->first_offset);
    return true;
}

// NULL if there is none.
static char *damage_in_words(const struct readback_trial *trial)
{
    char *text = NULL;
    if (add_damage(&text, &trial->flipped, "with flipped bits"))
        text_append(&text, " (%.0f bit%s)", trial->flipped.bits, plural(trial->flipped.bits));
    add_damage(&text, &trial->stale, "stale, as if never written");
    if (add_damage(&text, &trial->misplaced, "misplaced"))
        text_append(&text, " (it belongs at %.0f)", trial->misplaced.source_offset);
    add_damage(&text, &trial->torn, "only partly written");
    add_damage(&text, &trial->foreign, "holding unrelated data, stale or another writer's");
    return text;
}

void soundness_judge_readback(const struct examination *exam)
{
    const struct readback_trial *trial = &exam->trials->readback;
    const struct label amount = format_bytes(trial->bytes);
    char *damage = damage_in_words(trial);
    if (damage)
        soundness_note(exam, ADD_LINE(exam, CHECK_FAIL, "%s", damage), "data-mismatch",
                       "Keep no data there. Check `dmesg`, the disk's SMART log, its cables and "
                       "controller, and the machine's memory.",
                       "did not return what was written: %s.", damage);
    else if (!known(trial->seconds))
        ADD_LINE(exam, CHECK_CANNOT_TELL, "not finished");
    else if (trial->device_read_bytes >= trial->bytes * NEARLY_ALL_SHARE)
        ADD_LINE(exam, CHECK_PASS, "%s came back intact from the %s", amount.text,
                 soundness_far_end(exam->mount));
    else if (!known(trial->device_read_bytes) && trial->cached_bytes == 0)
        ADD_LINE(exam, CHECK_PASS, "%s came back intact, past this machine's page cache",
                 amount.text);
    else
        ADD_LINE(exam, CHECK_CANNOT_TELL, "%s came back intact, but %sfrom a cache", amount.text,
                 trial->cached_bytes > 0 ? "" : "perhaps ");
    free(damage);
}
