// Names for addresses: a global's symbol, or where a block of the heap was allocated.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace twill::observe {

// A freed block keeps its name until its memory is allocated again.
void note_allocation(const void* block, std::size_t size, const void* caller);
void note_free(const void* block, const void* caller);
void forget_allocations();

// "byte 16 of counts", "the block from histo.c:12", or nothing.
std::string name_of(const void* address);

// The text, with a name in brackets after each hexadecimal address that has one. Long waits
// describe themselves ten times a second, so names are looked up only for what is printed.
std::string with_address_names(std::string_view text);

}  // namespace twill::observe
