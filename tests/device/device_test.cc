// Checks each kind of work on a device against its definition.

#include "engine/device/device.h"

#include <cmath>
#include <functional>

#include "engine/device/self_test.h"
#include "tests/device/devices.h"

namespace factord::engine {
namespace {

// A matrix on the device, and the same on the host.
struct Both {
  float operator()(size_t row, size_t column) const { return host[row * there.width + column]; }

  Values host;
  Matrix there;
};

class DeviceTest : public DeviceSuite {
 protected:
  Both Random(size_t rows, size_t width) {
    const Values values = RandomValues(rows * width, ++seed_);
    return {values, device->Upload(values, width)};
  }

  Values Fetch(Matrix matrix) {
    Values values(matrix.size());
    device->Download(matrix, values);
    Must(device->Wait());
    return values;
  }

  // Expects `work` to add term(row, column, i), summed over `terms` values of i, to each element.
  void ExpectAdds(size_t rows, size_t width, size_t terms, const std::function<void(Matrix)>& work,
                  const std::function<double(size_t, size_t, size_t)>& term) {
    const Both to = Random(rows, width);
    work(to.there);
    const Values actual = Fetch(to.there);
    for (size_t at = 0; at < actual.size(); ++at) {
      double sum = to.host[at];
      for (size_t i = 0; i < terms; ++i) sum += term(at / width, at % width, i);
      ASSERT_NEAR(actual[at], sum, 1e-4) << rows << " × " << width << ", element " << at;
    }
  }

  static constexpr std::array<std::array<size_t, 3>, 5> kShapes = {
      {{1, 1, 1}, {1, 7, 3}, {5, 1, 2}, {33, 17, 9}, {130, 3, 65}}};

  const std::unique_ptr<Device> device = Must(Device::Open(Must(FindDevice(GetParam()[0]))));

 private:
  uint64_t seed_ = 0;
};

TEST_P(DeviceTest, PassesItsSelfTest) {
  for (const std::string& name : GetParam()) Must(RunSelfTest(Must(FindDevice(name))));
}

TEST_P(DeviceTest, EachMapIsItsFormula) {
  const std::map<Map, std::function<double(double, double)>> formulas = {
      {Map::kOne, [](double, double) { return 1; }},
      {Map::kFirst, [](double a, double) { return a; }},
      {Map::kProduct, std::multiplies()},
      {Map::kRelu, [](double a, double) { return std::max(a, 0.0); }},
      {Map::kReluGradient, [](double a, double b) { return a > 0 ? b : 0; }},
      {Map::kSigmoid, [](double a, double) { return (1 + std::tanh(a / 2)) / 2; }},
      {Map::kSigmoidGradient, [](double a, double b) { return (a - a * a) * b; }},
      {Map::kTanh, [](double a, double) { return std::tanh(a); }},
      {Map::kTanhGradient, [](double a, double b) { return (1 - a) * (1 + a) * b; }}};
  ASSERT_EQ(formulas.size(), kMaps);
  for (const auto& entry : formulas) {
    for (const auto& shape : kShapes) {
      const Both a = Random(shape[0], shape[1]);
      const Both b = Random(shape[0], shape[1]);
      ExpectAdds(
          shape[0], shape[1], 1,
          [&](Matrix to) { device->AddMapped(entry.first, a.there, b.there, to, -2); },
          [&](size_t r, size_t c, size_t) { return -2 * entry.second(a(r, c), b(r, c)); });
    }
  }
}

// More elements than a GPU's launch has threads.
TEST_P(DeviceTest, OneRowOrOneColumnGoesWithAll) {
  const Both row = Random(1, 301);
  const Both column = Random(1000, 1);
  ExpectAdds(
      1000, 301, 1,
      [&](Matrix to) { device->AddMapped(Map::kProduct, row.there, column.there, to); },
      [&](size_t r, size_t c, size_t) { return row(0, c) * column(r, 0); });
}

TEST_P(DeviceTest, ColumnsAreAddedInPlace) {
  const Both from = Random(4, 6);
  ExpectAdds(
      4, 5, 1, [&](Matrix to) { device->Add(from.there.Columns(3, 2), to.Columns(1, 2)); },
      [&](size_t r, size_t c, size_t) { return c == 1 || c == 2 ? from(r, c + 2) : 0; });
}

TEST_P(DeviceTest, SumsAndDenseProducts) {
  for (const auto& shape : kShapes) {
    const size_t m = shape[0];
    const size_t n = shape[1];
    const size_t k = shape[2];
    const Both a = Random(m, k);
    const Both other = Random(m, k);
    const Both at = Random(k, m);
    const Both b = Random(k, n);
    const Both bt = Random(n, k);
    const auto product = [&](const Both& left, const Both& right, Transpose transpose) {
      return
          [&, transpose](Matrix to) { device->AddProduct(left.there, right.there, transpose, to); };
    };
    ExpectAdds(m, n, k, product(a, b, Transpose::kNeither),
               [&](size_t r, size_t c, size_t i) { return a(r, i) * b(i, c); });
    ExpectAdds(m, n, k, product(at, b, Transpose::kLeft),
               [&](size_t r, size_t c, size_t i) { return at(i, r) * b(i, c); });
    ExpectAdds(m, n, k, product(a, bt, Transpose::kRight),
               [&](size_t r, size_t c, size_t i) { return a(r, i) * bt(c, i); });
    ExpectAdds(
        1, k, m, [&](Matrix to) { device->AddRowSum(a.there, to); },
        [&](size_t, size_t c, size_t i) { return a(i, c); });
    ExpectAdds(
        m, 1, k, [&](Matrix to) { device->AddRowDots(a.there, other.there, to); },
        [&](size_t r, size_t, size_t i) { return a(r, i) * other(r, i); });
  }
}

TEST_P(DeviceTest, SparseProductsWithEmptyRowsAndUnsortedColumns) {
  for (const auto& shape : kShapes) {
    const size_t m = shape[0];
    const size_t n = shape[1];
    const size_t k = shape[2];
    Both a = Random(m, k);
    SparseRows rows{.width = k};
    for (size_t r = 0; r < m; ++r) {
      for (size_t c = k; c-- > 0;) {
        if (r % 3 == 1 || (r + c) % 4 == 3) {
          a.host[r * k + c] = 0;
        } else {
          rows.columns.push_back(c);
          rows.weights.push_back(a(r, c));
        }
      }
      rows.offsets.push_back(rows.columns.size());
    }
    const SparseMatrix sparse = device->Upload(rows);
    const Both b = Random(k, n);
    const Both d = Random(m, n);
    ExpectAdds(
        m, n, k, [&](Matrix to) { device->AddProduct(sparse, b.there, Transpose::kNeither, to); },
        [&](size_t r, size_t c, size_t i) { return a(r, i) * b(i, c); });
    ExpectAdds(
        k, n, m, [&](Matrix to) { device->AddProduct(sparse, d.there, Transpose::kLeft, to); },
        [&](size_t r, size_t c, size_t i) { return a(i, r) * d(i, c); });
  }
}

TEST_P(DeviceTest, PickedRowsAreMultipliedAndAddedToWithoutBeingCopied) {
  for (const auto& shape : kShapes) {
    const size_t m = shape[0];
    const size_t n = shape[1];
    const size_t k = shape[2];
    // Row r picks row r % count.
    const auto picks = [&](size_t count) {
      SparseRows rows{.width = count, .weights = std::vector<float>(m, 1)};
      for (size_t r = 0; r < m; ++r) {
        rows.columns.push_back(r % count);
        rows.offsets.push_back(r + 1);
      }
      return device->Upload(rows);
    };
    const Both a = Random(n, k);
    const Both b = Random(2, k);
    const Both scales = Random(m, 1);
    const PickedRows picked{picks(n), a.there};
    ExpectAdds(
        m, 1, k,
        [&](Matrix to) {
          device->AddRowDots(picked, {picks(2), b.there}, to);
        },
        [&](size_t r, size_t, size_t i) { return a(r % n, i) * b(r % 2, i); });
    ExpectAdds(
        3, k, m,
        [&](Matrix to) {
          device->AddScaledRows(scales.there, picked, {picks(3), to});
        },
        [&](size_t r, size_t c, size_t i) { return i % 3 == r ? scales(i, 0) * a(i % n, c) : 0; });
  }
}

TEST_P(DeviceTest, AReleaseKeepsWhatCameBeforeItsMarkAndNewMemoryIsZeros) {
  const Both kept = Random(3, 3);
  const size_t mark = device->mark();
  Fetch(Random(600, 600).there);
  device->Release(mark);
  EXPECT_EQ(Fetch(device->Zeros(600, 600)), Values(600 * 600));
  EXPECT_EQ(Fetch(kept.there), kept.host);
}

TEST_P(DeviceTest, FailsOnAnotherDevicesMemory) {
  const auto other = Must(Device::Open({}));
  device->Add(other->Zeros(1, 1), device->Zeros(1, 1));
  EXPECT_THAT(device->Wait(), Fails(Code::kInternal, GetParam()[0] + ": it was given another"));
}

FACTORD_ON_EVERY_DEVICE(DeviceTest);

}  // namespace
}  // namespace factord::engine
