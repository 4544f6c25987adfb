#pragma once

#include <capnp/schema.h>

#include <variant>

#include "ledger/record.h"
#include "schemas/journal.capnp.h"

// Each stored type has one function `list_fields`, which pairs its members with the schema's fields and serves both
// directions. Empty text and lists are left null, so that a value has one encoding.
namespace fairledger::storage {

// A const value is being written, and any other is being read.
template <class Value, class Plain>
concept Like = std::same_as<std::remove_const_t<Value>, Plain>;
template <class Reference>
constexpr bool is_written = std::is_const_v<std::remove_reference_t<Reference>>;

inline std::string_view text_of(capnp::Text::Reader text) { return {text.begin(), text.size()}; }
inline std::string_view text_of(const std::string& text) { return text; }
inline std::string_view text_of(const PolicyDocument& policy) { return policy.json(); }
inline std::string_view text_of(const auto& name) { return name.text(); }

inline std::int64_t to_wire(Instant time) { return time.time_since_epoch().count(); }
inline std::int64_t to_wire(Duration length) { return length.count(); }
inline std::int64_t to_wire(std::optional<Duration> length) { return length.value_or(Duration(-1)).count(); }
inline std::int64_t to_wire(Amount amount) { return amount.thousandths(); }
inline Int128 to_wire(Money price) { return price.billionths; }
inline std::int32_t to_wire(Month month) { return month.since_year_0; }
inline std::uint64_t to_wire(SiteParts parts) { return parts.to_ullong(); }
auto to_wire(auto value) { return value; }
template <class Value>
auto to_wire(std::optional<Value> value) {  // 0 stands for none
  return to_wire(value.value_or(Value()));
}

template <class Value, class Wire>
Value from_wire(Wire wire) {
  bool is_in_range = true;
  if constexpr (std::is_enum_v<Wire>) {
    static const unsigned known = capnp::Schema::from<Wire>().getEnumerants().size();
    is_in_range = static_cast<unsigned>(wire) < known;
  } else if constexpr (std::same_as<Value, Month>) {
    is_in_range = wire >= 12 * 1900 && wire < 12 * 9999;
  } else if constexpr (std::same_as<Value, Money>) {
    is_in_range = wire >= 0 && wire <= Rates::highest_price;
  }
  if (!is_in_range) {
    report_damage("it has a value that is out of range, {}", static_cast<std::int64_t>(wire));
  }
  if constexpr (std::same_as<Value, std::optional<Duration>>) {
    return wire < 0 ? Value() : Duration(wire);
  } else if constexpr (requires(Value value) { value.has_value(); }) {
    return wire == 0 ? Value() : from_wire<typename Value::value_type>(wire);
  } else if constexpr (std::same_as<Value, Instant>) {
    return Instant(Duration(wire));
  } else if constexpr (std::same_as<Value, Amount>) {
    return Amount::thousandths(wire);
  } else if constexpr (std::is_aggregate_v<Value>) {
    return {wire};
  } else {
    return static_cast<Value>(wire);
  }
}

// `out` is text, a list or a struct, and has its size.
template <class Out, class Value>
void write(Out out, const Value& value);
template <class In, class Value>
void read_into(In in, Value& value);

template <class Value>
Value read(auto in) {
  Value value{};
  read_into(in, value);
  return value;
}

// `method` sets the field, or makes room for it: &Builder::setTasks, &Builder::initRole.
template <class Out, class Result, class... Argument>
void put(Out& out, Result (Out::*method)(Argument...), const auto& value) {
  if constexpr (std::is_void_v<Result>) {
    (out.*method)(static_cast<Argument>(to_wire(value))...);
  } else if constexpr (sizeof...(Argument) == 0) {
    write((out.*method)(), value);
  } else if constexpr (std::same_as<Result, capnp::Text::Builder>) {
    text_of(value).empty() ? void() : write((out.*method)(static_cast<unsigned>(text_of(value).size())), value);
  } else if (const auto size = std::distance(value.begin(), value.end()); size > 0) {
    write((out.*method)(static_cast<unsigned>(size)), value);
  }
}

// Writes each member that it is given to `out`, or reads it from `in`.
template <class Out, class In>
struct Fields {
  void operator()(auto& member, auto set, auto get) {
    if constexpr (is_written<decltype(member)>) {
      put(out, set, member);
    } else {
      read_into((in.*get)(), member);
    }
  }

  // One that may be absent, with the flag that says whether it is there.
  template <class Value>
  void flagged(Value& member, auto set, auto get, auto set_flag, auto get_flag) {
    if constexpr (std::is_const_v<Value>) {
      (out.*set_flag)(member.has_value());
      member ? (*this)(*member, set, get) : void();
    } else if ((in.*get_flag)()) {
      (*this)(member.emplace(), set, get);
    }
  }

  // One case of a union, or the part of it that is stored. Returns whether the variant is of that case.
  template <class Case, class Variant, class Part = std::identity>
  bool one_of(Variant& variant, auto set, auto get, auto is_it, Part part = {}) {
    if constexpr (!std::is_const_v<Variant>) {
      return (in.*is_it)() && ((*this)(std::invoke(part, variant.template emplace<Case>()), set, get), true);
    } else {
      const Case* const chosen = std::get_if<Case>(&variant);
      return chosen != nullptr && ((*this)(std::invoke(part, *chosen), set, get), true);
    }
  }

  Out out = nullptr;
  In in;
};

template <class Wire, class Schema = capnp::FromAny<Wire>>
using FieldsOf = Fields<typename Schema::Builder, typename Schema::Reader>;

template <class Out, class Value>
void write(Out out, const Value& value) {
  if constexpr (std::same_as<Out, capnp::Text::Builder>) {
    std::ranges::copy(text_of(value), out.begin());
  } else if constexpr (requires { out.begin(); }) {
    for (unsigned index = 0; const auto& item : value) {
      if constexpr (std::is_arithmetic_v<decltype(out[0])>) {
        out.set(index++, static_cast<decltype(out[0])>(item));
      } else if constexpr (std::same_as<decltype(out[0]), capnp::Text::Builder>) {
        write(out.init(index++, static_cast<unsigned>(text_of(item).size())), item);
      } else {
        write(out[index++], item);
      }
    }
  } else {
    list_fields(FieldsOf<Out>{.out = out}, value);
  }
}

Resources read_resources(capnp::List<schema::Resource>::Reader in);

template <class In, class Value>
void read_into(In in, Value& value) {
  if constexpr (std::is_scalar_v<In>) {
    value = from_wire<Value>(in);
  } else if constexpr (std::same_as<Value, PolicyDocument>) {
    value = PolicyDocument::parse(text_of(in));
  } else if constexpr (std::same_as<In, capnp::Text::Reader>) {
    value = Value(std::conditional_t<std::constructible_from<Value, std::string_view>, std::string_view, std::string>(
        text_of(in)));
  } else if constexpr (std::same_as<Value, Resources>) {
    value = read_resources(in);
  } else if constexpr (std::same_as<Value, ResourceTime>) {
    std::ranges::for_each(read<std::vector<ResourceTime::Entry>>(in),
                          [&](const ResourceTime::Entry& entry) { value.add(entry.name, entry.total); });
  } else if constexpr (requires { typename Value::mapped_type; }) {
    const auto entries = read<std::vector<std::pair<typename Value::key_type, typename Value::mapped_type>>>(in);
    value = Value(entries.begin(), entries.end());
  } else if constexpr (requires { in.begin(); }) {
    value.resize(in.size());
    for (unsigned index = 0; index < in.size(); ++index) {
      read_into(in[index], value[index]);
    }
  } else {
    list_fields(FieldsOf<In>{.in = in}, value);
  }
}

}  // namespace fairledger::storage
