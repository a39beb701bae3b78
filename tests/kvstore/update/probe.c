/* A merger that shows what it is told. Each row of the result describes the last contribution
 * that named it. It rejects the sender whose number is its config. */

#include <factord/merger.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char* Add(FactordStep* step, const FactordContribution* gradient) {
  if (*step->config != '\0' && gradient->sender == strtoul(step->config, NULL, 10)) {
    return "not\nyou";
  }
  for (size_t row = 0; row < gradient->rows; ++row) {
    const FactordId id = step->ids[gradient->positions[row]];
    const float facts[] = {(float)step->senders,
                           (float)step->count,
                           (float)gradient->sender,
                           (float)gradient->merged,
                           (float)gradient->round,
                           llabs(time(NULL) - gradient->time_us / 1000000) < 600 ? 1.0F : 0.0F,
                           id.text == NULL ? (float)id.value : (float)id.text[0]};
    const size_t bytes = step->width * sizeof(float);
    memcpy(step->result + gradient->positions[row] * step->width, facts,
           bytes < sizeof(facts) ? bytes : sizeof(facts));
  }
  return NULL;
}

const FactordMerger* factord_merger(void) {
  static const FactordMerger merger = {FACTORD_MERGER_VERSION, "probe", NULL, Add, NULL};
  return &merger;
}
