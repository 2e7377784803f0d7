// Streams that take anything. The bundled libc++ has none without a real C library's locales.
#pragma once
#include <iosfwd>
#if defined(__CB_STRINGS) || !defined(_LIBCPP_REMOVE_TRANSITIVE_INCLUDES)
#include <string>
#endif

namespace std {
inline namespace __1 {
template <class __C, class __T> class basic_ostream {
public:
  template <class __V> basic_ostream &operator>>(__V &);
  long width(long = 0);
  string str() const;
};
typedef basic_ostream<char> ostream;
// These are no members, so that any operator for a particular type is a better match.
template <class __V> ostream &operator<<(ostream &, const __V &);
template <class __V> ostream &operator<<(ostream &&, const __V &);
extern ostream cin, cout, cerr, clog;
extern const char endl, flush, hex, dec, fixed, scientific, left, right;
char setw(int), setprecision(int), setfill(char);
template <class __C, class __T, class __M> class basic_stringstream : public ostream {};
template <class __C, class __T, class __M> class basic_ostringstream : public ostream {};
}
}
