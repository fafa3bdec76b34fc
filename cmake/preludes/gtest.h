// What the tests include.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <complex>
#include <random>

#include "cmake/preludes/standard.h"
