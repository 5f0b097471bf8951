// What the Windows files share.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "platform/files.h"

namespace ofn {

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

inline HANDLE native(const Handle& file) { return reinterpret_cast<HANDLE>(file.number()); }

// The form of a path that has no limit of 260 characters.
std::wstring extended(const fs::path& path);
Handle open_file(const fs::path& path, DWORD access, DWORD sharing, DWORD creation, DWORD flags,
                 SECURITY_ATTRIBUTES* security = nullptr);

}  // namespace ofn
