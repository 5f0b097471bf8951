#include "ir/tensor.h"

#include "ir/hash.h"
#include "platform/checked.h"

namespace ofn {
namespace {

constexpr int64_t kMostElements = int64_t{1} << 58;  // times the widest element, still an int64
constexpr int64_t kChunkBytes = 256 << 10;           // stays in cache between being computed and being written
constexpr int64_t kPagedChunkBytes = 4 << 20;        // two threads in one fresh huge page would both clear it
constexpr int64_t kKeptBytes = 256 << 10;

std::string_view string_at(const Span& span, int64_t index) { return load<std::string_view>(span.data, index); }

}  // namespace

std::optional<int64_t> element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) return std::nullopt;
    empty |= size == 0;
    count = capped_multiply(count, std::max<int64_t>(size, 1));
  }
  if (count > kMostElements) return std::nullopt;
  return empty ? 0 : count;
}

struct Tensor::Storage {
  Span bytes;
  std::optional<Recipe> recipe;
  Runtime* runtime = nullptr;
  int64_t count = 0, work = 0;
  int depth = 0;
  bool needs_kernel = false, was_read = false;
};

// A recipe with its inputs and its kernel at hand.
class Tensor::OpenRecipe {
 public:
  OpenRecipe(const Tensor& tensor, int threads) : tensor_(tensor), recipe_(*tensor.storage_->recipe) {
    if (recipe_.is_pointwise && recipe_.inputs[0]->is_chunked()) {
      streamed_ = std::make_unique<OpenRecipe>(*recipe_.inputs[0], threads);
      return;
    }
    for (const TensorPtr& input : recipe_.inputs) inputs_.push_back(leases_.emplace_back(input->compute(threads)).data);
    Runtime& runtime = *tensor.storage_->runtime;
    if (!recipe_.kernel_form.empty()) {
      kernel_ = runtime.find_kernel(recipe_.kernel_form, runtime.why_no_kernel);
      if (kernel_) runtime.kernel_nodes.push_back(recipe_.kernel_node);
    }
  }

  void fill(int64_t begin, int64_t end, std::byte* out, int threads = 1) const {
    if (!recipe_.is_pointwise) return recipe_.fill({inputs_, begin, end, out, kernel_, threads});
    const Tensor& input = *recipe_.inputs[0];
    const auto chunk = streamed_ ? Blob::allocate((end - begin) * width(input.type_)) : nullptr;
    if (chunk) streamed_->fill(input.first_ + begin, input.first_ + end, chunk->data());
    const std::byte* const first[] = {chunk ? chunk->data() : inputs_[0] + begin * width(input.type_)};
    recipe_.fill({first, begin, end, out, nullptr, 1});
  }

  int64_t chunk_elements(int64_t bytes) const {
    if (streamed_) return streamed_->chunk_elements(bytes);
    return ceil_divide(bytes / width(tensor_.type_), recipe_.grain) * recipe_.grain;
  }

  // Calls visit(first, count, worker) for chunks of the tensor's own elements.
  template <class Visit>
  void for_chunks(int threads, int64_t chunk, Visit visit) const {
    const int64_t count = tensor_.count_;
    if (count <= chunk) return visit(0, count, 0);
    parallel_for(*tensor_.storage_->runtime, threads, ceil_divide(count, chunk), [&](int64_t index, int worker) {
      visit(index * chunk, std::min(chunk, count - index * chunk), worker);
    });
  }

 private:
  const Tensor& tensor_;
  const Recipe& recipe_;
  std::vector<Lease> leases_;
  std::vector<const std::byte*> inputs_;
  Kernel kernel_ = nullptr;
  std::unique_ptr<OpenRecipe> streamed_;
};

Tensor::Tensor(ElemType type, Ints shape)
    : type_(type), shape_(std::move(shape)), count_(element_count(shape_).value_or(0)) {}

Tensor::Tensor(ElemType type, Ints shape, Span bytes) : Tensor(type, std::move(shape)) {
  storage_ = std::make_shared<Storage>();
  storage_->bytes = std::move(bytes);
}

Tensor::Tensor(ElemType type, Ints shape, Recipe recipe, Runtime& runtime) : Tensor(type, std::move(shape)) {
  storage_ = std::make_shared<Storage>();
  Storage& storage = *storage_;
  if (count_ == 0) {
    storage.bytes = Span::of(Blob::allocate(0));
    return;
  }
  storage.runtime = &runtime;
  storage.count = count_;
  storage.work = capped_add(bytes(), recipe.extra_work);
  storage.needs_kernel = !recipe.kernel_form.empty();
  for (const TensorPtr& input : recipe.inputs) {
    storage.work = capped_add(storage.work, input->work());
    storage.depth = std::max(storage.depth, input->depth());
    storage.needs_kernel |= input->needs_kernel();
  }
  ++storage.depth;
  storage.recipe = std::move(recipe);
}

TensorPtr Tensor::of_strings(Ints shape, const std::vector<std::string_view>& strings) {
  const auto blob = Blob::allocate(int64_t(strings.size()) * width(ElemType::kString));
  for (size_t i = 0; i < strings.size(); ++i) store(blob->data(), int64_t(i), strings[i]);
  return std::make_shared<Tensor>(ElemType::kString, std::move(shape), Span::of(blob));
}

TensorPtr Tensor::view_as(ElemType type, Ints shape, int64_t first) const {
  auto view = std::make_shared<Tensor>(type, std::move(shape));
  view->storage_ = storage_;
  view->first_ = view->count_ == 0 ? 0 : first_ + first;
  return view;
}

bool Tensor::is_computed() const { return !storage_->recipe; }
const Recipe* Tensor::recipe() const { return storage_->recipe ? &*storage_->recipe : nullptr; }
bool Tensor::is_chunked() const { return storage_->recipe && storage_->recipe->grain != Recipe::kWhole; }
bool Tensor::is_whole() const { return count_ == storage_->count; }
bool Tensor::needs_kernel() const { return storage_->needs_kernel; }
int64_t Tensor::work() const { return storage_->work; }
int Tensor::depth() const { return storage_->depth; }

void Tensor::settle() const {
  if (is_computed()) return;
  Runtime& runtime = *storage_->runtime;
  runtime.charge(work());
  Tensor whole(type_, {storage_->count});
  whole.storage_ = storage_;
  Span bytes = whole.compute(runtime.threads);
  *storage_ = {};
  storage_->bytes = std::move(bytes);
}

// A result is kept if it is small. One of middling size must be asked for again, or cost much more than its bytes.
bool Tensor::is_worth_keeping() const {
  const int64_t size = storage_->count * width(type_);
  return size <= kKeptBytes || (size <= 16 * kKeptBytes && (storage_->was_read || work() / 8 > size));
}

bool Tensor::needs_no_whole_input() const {
  const Recipe& own = *storage_->recipe;
  if (own.is_pointwise && own.inputs[0]->is_chunked()) return own.inputs[0]->needs_no_whole_input();
  return depth() == 1;
}

Lease Tensor::read() const {
  if (is_worth_keeping()) settle();
  if (is_computed()) return Lease(compute(1));
  storage_->was_read = true;
  storage_->runtime->charge(work());
  return Lease(compute(storage_->runtime->threads));
}

Lease Tensor::read_head(int64_t elements) const {
  const TensorPtr head = view({std::min(elements, count_)});
  const bool is_cheap = is_chunked() && needs_no_whole_input();
  if (!is_chunked() || (!is_cheap && is_worth_keeping())) return head->read();
  for (const TensorPtr& input : storage_->recipe->inputs) storage_->runtime->charge(is_cheap ? 0 : input->work());
  storage_->runtime->charge(head->bytes() * depth());
  return Lease(head->compute(storage_->runtime->threads));
}

Span Tensor::compute(int threads) const {
  const int64_t offset = first_ * width(type_);
  if (is_computed()) return {storage_->bytes.blob, storage_->bytes.data + offset, bytes()};
  if (storage_->recipe->grain == Recipe::kWhole) {
    const auto blob = Blob::allocate(storage_->count * width(type_));
    OpenRecipe(*this, threads).fill(0, storage_->count, blob->data(), threads);
    return {blob, blob->data() + offset, bytes()};
  }
  const auto blob = Blob::allocate(bytes());
  compute_into(blob->data(), threads);
  return Span::of(blob);
}

void Tensor::compute_into(std::byte* target, int threads) const {
  if (count_ == 0) return;
  if (!is_chunked()) {
    std::memcpy(target, Lease(compute(threads)).data, bytes());
    return;
  }
  const OpenRecipe recipe(*this, threads);
  const int64_t chunk =
      recipe.chunk_elements(threads > 1 && bytes() > kPagedChunkBytes ? kPagedChunkBytes : kChunkBytes);
  recipe.for_chunks(threads, chunk, [&](int64_t first, int64_t count, int) {
    recipe.fill(first_ + first, first_ + first + count, target + first * width(type_));
  });
}

void Tensor::stream(int threads, const std::function<void(int64_t, std::string_view)>& consume) const {
  if (count_ == 0) return;
  if (!is_chunked()) return consume(0, Lease(compute(threads)).view());
  const OpenRecipe recipe(*this, threads);
  std::vector<std::shared_ptr<Blob>> buffers(threads);
  const int64_t chunk = recipe.chunk_elements(kChunkBytes);
  // The consumer fills fresh pages too, so each thread takes several chunks in a row.
  const int64_t share = std::min(kPagedChunkBytes / width(type_), count_ / (2 * threads));
  const auto hand_over = [&](int64_t start, int64_t length, int worker) {
    auto& buffer = buffers[worker];
    if (!buffer) buffer = Blob::allocate(std::min(chunk, count_) * width(type_));
    for (int64_t first = start; first < start + length; first += chunk) {
      const int64_t count = std::min(chunk, start + length - first);
      recipe.fill(first_ + first, first_ + first + count, buffer->data());
      consume(first * width(type_), buffer->view().substr(0, count * width(type_)));
    }
  };
  recipe.for_chunks(threads, std::max<int64_t>(share / chunk, 1) * chunk, hand_over);
}

int64_t stored_size(const Tensor& tensor) {
  if (const auto& source = tensor.source) {
    const auto outside = [](const Tensor* part) {
      return part && part->source->external ? part->source->external->size : 0;
    };
    return source->message.size + outside(&tensor) + outside(source->sparse_values.get()) +
           outside(source->sparse_indices.get());
  }
  if (tensor.type() != ElemType::kString) return raw_size(tensor.type(), tensor.count());
  constexpr int64_t kTagAndLength = 3;
  const Lease strings = tensor.read();
  int64_t size = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) size += int64_t(string_at(strings, i).size()) + kTagAndLength;
  return size;
}

bool identical(const Tensor& a, const Tensor& b) {
  if (&a == &b) return true;
  if (a.type() != b.type() || a.shape() != b.shape() || !a.has_value() || !b.has_value()) return false;
  if (a.type() == ElemType::kString) {
    const Lease x = a.read(), y = b.read();
    for (int64_t i = 0; i < a.count(); ++i) {
      if (string_at(x, i) != string_at(y, i)) return false;
    }
    return true;
  }
  if (a.bytes() <= kKeptBytes) return a.read().view() == b.read().view();
  // A piece at a time, so that two large equal weights are never both in memory.
  constexpr int64_t kPiece = 4 << 20;
  const Lease x = a.read(), y = b.read();
  for (int64_t done = 0; done < x.size; done += kPiece) {
    const int64_t size = std::min(kPiece, x.size - done);
    if (Lease({x.blob, x.data + done, size}).view() != Lease({y.blob, y.data + done, size}).view()) return false;
  }
  return true;
}

uint64_t fingerprint(const Tensor& tensor, int64_t elements) {
  const Lease head = tensor.count() <= elements ? tensor.read() : tensor.read_head(elements);
  uint64_t hash = 0;
  if (tensor.type() == ElemType::kString) {
    for (int64_t i = 0; i < head.size / width(tensor.type()); ++i) hash = mix(hash, string_at(head, i));
    return hash;
  }
  for (int64_t done = 0; done < head.size; done += 16 * kChunkBytes) {
    hash = mix(hash, Lease({head.blob, head.data + done, std::min(16 * kChunkBytes, head.size - done)}).view());
  }
  return hash;
}

}  // namespace ofn
