// A tensor is a type, a shape and a way to get bytes: a range of memory, or a recipe that computes them on demand.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/blob.h"
#include "ir/convert.h"
#include "ir/runtime.h"

namespace ofn {

class Tensor;
using TensorPtr = std::shared_ptr<const Tensor>;
using Ints = std::vector<int64_t>;

// Nothing if a size is negative, or if the sizes other than 0 multiply to more than any tensor holds.
std::optional<int64_t> element_count(std::span<const int64_t> shape);

// A request for the elements [begin, end) of a recipe's result.
struct Fill {
  std::span<const std::byte* const> inputs;
  int64_t begin, end;
  std::byte* out;  // where element `begin` goes
  Kernel kernel;   // null: use the plain loop
  int threads;     // more than 1 only for a recipe that is filled whole
};

// Bounds on the sizes of the floats in a tensor that are not 0. A NaN counts as infinite.
struct Magnitudes {
  double least, most;
};

// A recipe cannot fail: whoever makes one checks indices and divisors first.
struct Recipe {
  static constexpr int64_t kWhole = 0;

  std::vector<TensorPtr> inputs;
  std::function<void(const Fill&)> fill;
  int64_t grain = 1;       // any range may be asked for, but multiples of this are fastest; or kWhole
  int64_t extra_work = 0;  // beyond writing the result
  std::string kernel_form = {}, kernel_node = {};
  // Element i needs only element i of the one input, and a Fill's input starts at its `begin`. So a chain of such
  // recipes runs a chunk at a time.
  bool is_pointwise = false;
  // What can be said of the result without computing it: it has the first input's elements in another order, or bounds.
  bool only_reorders = false;
  std::optional<Magnitudes> magnitudes = {};
  TensorPtr packed = {};  // for a type of under 8 bits: the bytes of the whole result, as a file holds them

  static Recipe pointwise(TensorPtr input, std::function<void(const Fill&)> fill) {
    return {{std::move(input)}, std::move(fill), 1, 0, {}, {}, true};
  }
};

// How a file held a tensor, so that an untouched one can be copied.
struct TensorSource {
  Span message;
  std::optional<Span> external;  // has no blob if the data was not loaded
  TensorPtr sparse_values, sparse_indices;
};

class Tensor {
 public:
  // Without bytes, a tensor is opaque: it has a type and a shape, and no value that we know.
  Tensor(ElemType type, Ints shape);
  Tensor(ElemType type, Ints shape, Span bytes);
  Tensor(ElemType type, Ints shape, Recipe recipe, Runtime& runtime);

  template <class Wide>
  static TensorPtr of(ElemType type, Ints shape, const std::vector<Wide>& values) {
    const auto blob = Blob::allocate(int64_t(values.size()) * width(type));
    narrow(type, values.data(), int64_t(values.size()), blob->data());
    return std::make_shared<Tensor>(type, std::move(shape), Span::of(blob));
  }
  static TensorPtr list(const Ints& values) { return of(ElemType::kInt64, {int64_t(values.size())}, values); }
  // The characters must outlive the tensor and all that is computed from it.
  static TensorPtr of_strings(Ints shape, const std::vector<std::string_view>& strings);

  // The same bytes, from the element `first` on, under another shape or a type of the same width.
  TensorPtr view(Ints shape, int64_t first = 0) const { return view_as(type_, std::move(shape), first); }
  TensorPtr view_as(ElemType type, Ints shape, int64_t first = 0) const;

  ElemType type() const { return type_; }
  const Ints& shape() const { return shape_; }
  int64_t count() const { return count_; }
  int64_t bytes() const { return count_ * width(type_); }
  bool has_value() const { return storage_ != nullptr; }
  bool is_sparse() const { return source && source->sparse_values; }  // in its file; to us it is dense
  bool is_computed() const;                                           // the bytes exist, in memory or in a file
  const Recipe* recipe() const;                                       // null once they do
  bool is_whole() const;                                              // and not a part of what its recipe makes
  bool needs_kernel() const;                                          // here or in an input
  int64_t work() const;                                               // to compute it, inputs included
  int depth() const;                                                  // of recipes within recipes

  // These charge the work to the job, and may throw Declined.
  Lease read() const;
  Lease read_head(int64_t elements) const;
  void settle() const;  // computes the bytes and keeps them
  template <class Wide>
  std::vector<Wide> values() const {
    const Lease lease = read();
    std::vector<Wide> all(count_);
    widen(type_, lease.data, count_, all.data());
    return all;
  }
  // Whether `test` holds for every element, as a Wide. Many nodes may ask this of one weight, so each pays.
  template <class Wide, class Test>
  bool all_of(Runtime& runtime, Test test) const {
    return for_wide_blocks<Wide>(type_, read().data, count_, [&](int64_t, int64_t size, const Wide* block) {
      runtime.charge(size * width(type_));
      return std::all_of(block, block + size, test);
    });
  }

  // These are for work that is already paid for. They change nothing, so threads may share a tensor.
  Span compute(int threads) const;
  void compute_into(std::byte* target, int threads) const;
  // Hands the bytes over in pieces, with their offsets, in any order and from any thread.
  void stream(int threads, const std::function<void(int64_t, std::string_view)>& consume) const;

  std::optional<TensorSource> source;

 private:
  struct Storage;
  class OpenRecipe;

  bool is_chunked() const;
  bool is_worth_keeping() const;
  bool needs_no_whole_input() const;  // to be computed, for a part of this one

  ElemType type_;
  Ints shape_;
  int64_t count_;
  std::shared_ptr<Storage> storage_;
  int64_t first_ = 0;
};

// The bytes that a file spends on the tensor's data.
int64_t stored_size(const Tensor& tensor);
// Equal in type, shape and every bit.
bool identical(const Tensor& a, const Tensor& b);
// Equal for identical tensors. Reads only the first `elements`.
uint64_t fingerprint(const Tensor& tensor, int64_t elements);

}  // namespace ofn
