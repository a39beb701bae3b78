// The compiled part of Boost.JSON, so that only Boost's headers need be installed.

#include <boost/json/src.hpp>
