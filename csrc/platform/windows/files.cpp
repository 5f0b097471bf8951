#include "platform/windows/system.h"
// After windows.h:
#include <aclapi.h>

#include <algorithm>
#include <memory>
#include <system_error>

namespace ofn {
namespace {

constexpr int64_t kLargestStep = 1 << 30, kWorthReserving = 256 << 10;
constexpr int64_t kTicksBefore1970 = 116'444'736'000'000'000;  // of 100 ns, from 1601
constexpr DWORD kWaitForOthers = 10'000, kWaitBriefly = 500;   // milliseconds
constexpr std::wstring_view kExtended = LR"(\\?\)", kExtendedShare = LR"(\\?\UNC\)";

// Virus scanners, indexers and other folds hold a file for a while, and a file that is being replaced cannot be opened.
template <class Call>
bool patiently(DWORD milliseconds, Call call) {
  const ULONGLONG end = GetTickCount64() + milliseconds;
  for (DWORD pause = 1; !call(); pause = std::min<DWORD>(2 * pause, 20)) {
    const DWORD error = GetLastError();
    const bool may_pass = error == ERROR_ACCESS_DENIED || error == ERROR_SHARING_VIOLATION ||
                          error == ERROR_USER_MAPPED_FILE || error == ERROR_DELETE_PENDING;
    if (!may_pass || GetTickCount64() >= end) return false;
    Sleep(pause);
  }
  return true;
}

Handle open_existing(const fs::path& path, DWORD access, DWORD flags = 0) {
  Handle file;
  patiently(kWaitBriefly, [&] {
    file = open_file(path, access, kShareAll, OPEN_EXISTING, flags | FILE_FLAG_BACKUP_SEMANTICS);
    return file.is_open();
  });
  return file;
}

std::optional<FileInfo> info_of(const fs::path& path, DWORD flags) {
  const Handle file = open_existing(path, FILE_READ_ATTRIBUTES, flags);
  return file.is_open() ? file.info() : std::nullopt;
}

// Files in a cloud folder are reparse points too, but they lead nowhere else.
bool is_link(HANDLE file) {
  FILE_ATTRIBUTE_TAG_INFO tag;
  return GetFileInformationByHandleEx(file, FileAttributeTagInfo, &tag, sizeof tag) &&
         IsReparseTagNameSurrogate(tag.ReparseTag);
}

OVERLAPPED at(int64_t offset) {
  OVERLAPPED place{};
  place.Offset = DWORD(offset);
  place.OffsetHigh = DWORD(offset >> 32);
  return place;
}

using Descriptor = std::unique_ptr<void, decltype(&LocalFree)>;

// Null where the file only inherits from its folder, unless `even_inherited`.
Descriptor users_of(const Access& access, bool even_inherited) {
  PSECURITY_DESCRIPTOR found = nullptr;
  std::wstring name = extended(access.like);
  GetNamedSecurityInfoW(name.data(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr, nullptr, nullptr,
                        &found);
  Descriptor descriptor(found, &LocalFree);
  SECURITY_DESCRIPTOR_CONTROL control = 0;
  DWORD revision = 0;
  if (found) GetSecurityDescriptorControl(found, &control, &revision);
  if (!even_inherited && !(control & SE_DACL_PROTECTED)) descriptor.reset();
  return descriptor;
}

Descriptor users_for(const NewAccess& access) {
  if (access.predecessor) return users_of(*access.predecessor, true);
  for (const Access& source : access.sources) {
    if (Descriptor descriptor = users_of(source, false)) return descriptor;
  }
  return {nullptr, &LocalFree};
}

}  // namespace

fs::path path_of(std::string_view name) {
  std::wstring wide(name.size(), 0);
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, name.data(), int(name.size()), wide.data(), int(wide.size())));
  return wide;
}

std::string name_of(const fs::path& path) {
  const std::wstring& wide = path.native();
  std::string name(3 * wide.size(), 0);
  name.resize(
      WideCharToMultiByte(CP_UTF8, 0, wide.data(), int(wide.size()), name.data(), int(name.size()), nullptr, nullptr));
  return name;
}

std::wstring extended(const fs::path& path) {
  std::wstring full(GetFullPathNameW(path.c_str(), 0, nullptr, nullptr), 0);
  full.resize(std::min<size_t>(GetFullPathNameW(path.c_str(), DWORD(full.size()), full.data(), nullptr), full.size()));
  if (full.size() < 3 || full.starts_with(kExtended) || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? std::wstring(kExtendedShare) + full.substr(2) : std::wstring(kExtended) + full;
}

Handle open_file(const fs::path& path, DWORD access, DWORD sharing, DWORD creation, DWORD flags,
                 SECURITY_ATTRIBUTES* security) {
  return Handle(reinterpret_cast<intptr_t>(
      CreateFileW(extended(path).c_str(), access, sharing, security, creation, flags, nullptr)));
}

Error io_error(std::string_view action, const fs::path& path) {
  const DWORD error = GetLastError();
  wchar_t words[512];
  std::wstring cause(words, FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, error,
                                           0, words, DWORD(std::size(words)), nullptr));
  cause.erase(cause.find_last_not_of(L".\r\n ") + 1);
  return {"io", text("cannot ", action, " ", name_of(path), ": ", name_of(cause))};
}

std::optional<FileInfo> file_info(const fs::path& path) { return info_of(path, 0); }
std::optional<FileInfo> entry_info(const fs::path& path) { return info_of(path, FILE_FLAG_OPEN_REPARSE_POINT); }

fs::path real_path(const fs::path& path, std::error_code& error) {
  const Handle file = open_existing(path, FILE_READ_ATTRIBUTES);
  if (!file.is_open()) {
    const DWORD cause = GetLastError();
    const bool is_missing =
        cause == ERROR_FILE_NOT_FOUND || cause == ERROR_PATH_NOT_FOUND || cause == ERROR_INVALID_NAME;
    error = std::make_error_code(is_missing ? std::errc::no_such_file_or_directory : std::errc::permission_denied);
    return {};
  }
  error.clear();
  std::wstring real(GetFinalPathNameByHandleW(native(file), nullptr, 0, 0) + 1, 0);
  real.resize(
      std::min<size_t>(GetFinalPathNameByHandleW(native(file), real.data(), DWORD(real.size()), 0), real.size()));
  if (real.empty()) real = extended(path);  // some drives in memory cannot tell
  if (real.starts_with(kExtendedShare)) return LR"(\\)" + real.substr(kExtendedShare.size());
  return real.starts_with(kExtended) ? real.substr(kExtended.size()) : real;
}

// The search also answers a short name such as MODEL~1.ONN with the long one.
fs::path with_one_spelling(fs::path entry) {
  if (entry.filename().native().find_first_of(L"*?<>\"") != std::wstring::npos) return entry;
  WIN32_FIND_DATAW found;
  const HANDLE search = FindFirstFileW(extended(entry).c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) return entry;
  FindClose(search);
  return entry.parent_path() / found.cFileName;
}

void remove_file(const fs::path& path) {
  patiently(kWaitBriefly, [&] { return DeleteFileW(extended(path).c_str()); });
}

bool lists_open_files(const fs::path&) { return false; }

// Each rename is written through.
void flush_folder(const fs::path&) {}

Handle::~Handle() {
  const DWORD error = GetLastError();  // which `io_error` may be about to tell
  if (is_open()) CloseHandle(native(*this));
  SetLastError(error);
}

std::optional<FileInfo> Handle::info() const {
  if (!is_open()) return std::nullopt;
  if (GetFileType(native(*this)) != FILE_TYPE_DISK) return FileInfo{};
  BY_HANDLE_FILE_INFORMATION found;
  if (!GetFileInformationByHandle(native(*this), &found)) return std::nullopt;
  const auto joined = [](DWORD high, DWORD low) { return uint64_t{high} << 32 | low; };
  FileInfo info;
  info.is_link = (found.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) && is_link(native(*this));
  info.is_regular = !info.is_link && !(found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY);
  info.device = found.dwVolumeSerialNumber;
  info.number = joined(found.nFileIndexHigh, found.nFileIndexLow);
  info.size = int64_t(joined(found.nFileSizeHigh, found.nFileSizeLow));
  const uint64_t ticks = joined(found.ftLastWriteTime.dwHighDateTime, found.ftLastWriteTime.dwLowDateTime);
  info.modified = int64_t(100 * (ticks - kTicksBefore1970));
  return info;
}

int64_t Handle::read_some(int64_t offset, std::byte* target, int64_t size) const {
  OVERLAPPED place = at(offset);
  DWORD done = 0;
  if (ReadFile(native(*this), target, DWORD(std::min(size, kLargestStep)), &done, &place)) return done;
  return GetLastError() == ERROR_HANDLE_EOF ? 0 : -1;
}

int64_t Handle::write_some(int64_t offset, std::string_view bytes) const {
  OVERLAPPED place = at(offset);
  DWORD done = 0;
  const auto size = DWORD(std::min<int64_t>(std::ssize(bytes), kLargestStep));
  return WriteFile(native(*this), bytes.data(), size, &done, &place) ? int64_t{done} : -1;
}

Handle InputFile::open(const fs::path& path) { return open_existing(path, GENERIC_READ); }

Access whole_access(const fs::path& path, const FileInfo& info) {
  Access access = info.access;
  access.like = path;
  return access;
}

void rename_over(const fs::path& from, const fs::path& to) {
  const DWORD marks = GetFileAttributesW(extended(to).c_str());
  const bool is_read_only = marks != INVALID_FILE_ATTRIBUTES && (marks & FILE_ATTRIBUTE_READONLY);
  const auto move = [&] {
    return MoveFileExW(extended(from).c_str(), extended(to).c_str(),
                       MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH);
  };
  if (!patiently(is_read_only ? 0 : kWaitForOthers, move)) throw io_error("write", to);
}

PendingFile::PendingFile(fs::path target, const NewAccess& access, fs::path temporary)
    : target_(std::move(target)), temporary_(std::move(temporary)) {
  const Descriptor users = users_for(access);
  SECURITY_ATTRIBUTES security{sizeof security, users.get(), FALSE};
  handle_ = open_file(temporary_name(), GENERIC_WRITE | FILE_READ_ATTRIBUTES, kShareAll, CREATE_NEW,
                      FILE_ATTRIBUTE_NORMAL, &security);
  if (!handle_.is_open()) throw io_error("write", target_);
  has_temporary_name_ = true;
}

std::unique_ptr<PendingFile> PendingFile::nameless(fs::path, const NewAccess&) { return nullptr; }

bool PendingFile::clone(int64_t, int64_t, const InputFile&, int64_t) const { return false; }

bool PendingFile::reserve(int64_t size) const {
  FILE_ALLOCATION_INFO room;
  room.AllocationSize.QuadPart = size;
  if (size < kWorthReserving || SetFileInformationByHandle(native(handle_), FileAllocationInfo, &room, sizeof room))
    return false;
  if (GetLastError() == ERROR_DISK_FULL) throw io_error("write", target_);
  return false;
}

// A file's time is final only once it is closed.
FileInfo PendingFile::finish(bool flush_to_disk) {
  if (flush_to_disk && !FlushFileBuffers(native(handle_))) throw io_error("write", target_);
  handle_ = Handle();
  const auto info = file_info(temporary_);
  if (!info) throw io_error("write", target_);
  return *info;
}

void PendingFile::replace_target() {
  rename_over(temporary_, target_);
  has_temporary_name_ = false;
}

bool PendingFile::create_target() {
  const auto move = [&] {
    return MoveFileExW(extended(temporary_).c_str(), extended(target_).c_str(), MOVEFILE_WRITE_THROUGH);
  };
  has_temporary_name_ = !patiently(kWaitForOthers, move);
  if (!has_temporary_name_) return true;
  if (GetLastError() == ERROR_ALREADY_EXISTS || GetLastError() == ERROR_FILE_EXISTS) return false;
  throw io_error("write", target_);
}

}  // namespace ofn
