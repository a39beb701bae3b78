#include "engine/data/terms.h"

#include <unicode/brkiter.h>
#include <unicode/normalizer2.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <memory>
#include <new>
#include <string>

#include "engine/data/item_details.h"
#include "kvstore/base/id.h"

namespace factord::engine {
namespace {

Term TermOf(std::string_view text) { return static_cast<Term>(kvstore::Id(text).Hash(0)); }

void AddWords(const std::string& title, std::vector<Term>& terms) {
  UErrorCode error = U_ZERO_ERROR;
  thread_local const std::unique_ptr<icu::BreakIterator> breaks(
      icu::BreakIterator::createWordInstance(icu::Locale::getRoot(), error));
  const icu::Normalizer2* const folding = icu::Normalizer2::getNFKCCasefoldInstance(error);
  if (breaks == nullptr || folding == nullptr) throw std::bad_alloc();  // Its data is linked in.

  const icu::UnicodeString text = folding->normalize(icu::UnicodeString::fromUTF8(title), error);
  breaks->setText(text);
  for (int begin = breaks->first(), end = breaks->next(); end != icu::BreakIterator::DONE;
       begin = end, end = breaks->next()) {
    if (breaks->getRuleStatus() < UBRK_WORD_NONE_LIMIT) continue;
    std::string word;
    terms.push_back(TermOf(text.tempSubStringBetween(begin, end).toUTF8String(word)));
  }
}

}  // namespace

std::vector<Term> TermsOf(std::string_view blob) {
  const v1::Item details = ParseDetails(blob);
  std::vector<Term> terms;
  for (const std::string& tag : details.tags()) terms.push_back(TermOf(tag));
  if (!details.title().empty()) AddWords(details.title(), terms);
  std::ranges::sort(terms);
  terms.erase(std::unique(terms.begin(), terms.end()), terms.end());
  return terms;
}

std::vector<TermsChange> TermsChangesOf(const kvstore::BlobTable& before,
                                        std::span<const kvstore::Blob> blobs) {
  std::vector<TermsChange> changes;
  for (const kvstore::Blob& blob : blobs) {
    const std::string_view old = before.Find(blob.id);
    if (old == blob.value) continue;  // As most of a nightly catalogue is.
    TermsChange change{blob.id, TermsOf(old), TermsOf(blob.value)};
    if (change.before != change.after) changes.push_back(std::move(change));
  }
  return changes;
}

}  // namespace factord::engine
