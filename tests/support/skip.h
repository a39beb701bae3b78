// The way for a test to skip itself when the machine lacks something.

#ifndef FACTORD_TESTS_SUPPORT_SKIP_H_
#define FACTORD_TESTS_SUPPORT_SKIP_H_

#include <gtest/gtest.h>

#include <cstdlib>

// Skips the test, or fails it if the variable CI is set, since CI must run every test. Either way
// it returns from the test's body or SetUp.
#define SKIP_OUTSIDE_CI(reason)                           \
  do {                                                    \
    const char* const ci = std::getenv("CI");             \
    if (ci != nullptr && *ci != '\0') FAIL() << (reason); \
    GTEST_SKIP() << (reason);                             \
  } while (false)

#endif  // FACTORD_TESTS_SUPPORT_SKIP_H_
