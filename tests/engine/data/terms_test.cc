// The words of titles.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/data/terms.h"
#include "factord/v1/model_service.pb.h"

namespace factord::engine {
namespace {

std::vector<Term> WordsOf(const std::string& title) {
  v1::Item item;
  item.set_title(title);
  return TermsOf(item.SerializeAsString());
}

TEST(TermsTest, CaseOrderPunctuationAndUnicodeFormsDoNotMatter) {
  EXPECT_THAT(WordsOf("Red teapot, red!"), testing::SizeIs(2));
  EXPECT_EQ(WordsOf("Red teapot, red!"), WordsOf("TEAPOT (ｒｅｄ)"));
  EXPECT_EQ(WordsOf("Caf\u00e9 Straße"), WordsOf("cafe\u0301 STRASSE"));
  EXPECT_THAT(WordsOf(" -- "), testing::IsEmpty());
}

TEST(TermsTest, ScriptsWithoutSpacesAreSplitIntoWords) {
  EXPECT_EQ(WordsOf("红色茶壶"), WordsOf("茶壶 红色"));
  EXPECT_EQ(WordsOf("รองเท้าสวย"), WordsOf("สวย รองเท้า"));
}

// Checkpoints hold tables that are keyed by terms.
TEST(TermsTest, AWordKeepsItsHash) {
  EXPECT_THAT(WordsOf("teapot"), testing::ElementsAre(5000779569622663135));
}

}  // namespace
}  // namespace factord::engine
