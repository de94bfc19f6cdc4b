// Draws medians as lines, by size or by number of threads.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "report.h"

namespace twill::bench {
namespace {

constexpr int width = 880;
constexpr int title_height = 36;
constexpr int panel_height = 320;
// The edges of a panel's grid. Its legend stands to the right.
constexpr int left = 80;
constexpr int right = 690;
constexpr int top_margin = 30;
constexpr int bottom = 270;

// Told apart with any common kind of colour vision. After these, lines are dashed.
constexpr std::array<const char*, 6> colours{"#0072b2", "#d55e00", "#009e73",
                                             "#cc79a7", "#e69f00", "#000000"};

// Splits rows into runs that have one key.
template <typename Key>
std::vector<std::span<const Row>> runs(std::span<const Row> rows, const Key& key) {
  std::vector<std::span<const Row>> result;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto end =
        std::find_if(first, rows.end(), [&](const Row& row) { return key(row) != key(*first); });
    result.emplace_back(first, end);
    first = end;
  }
  return result;
}

// Maps values to pixels, between two whole powers of a base. With no base it shows percentages.
class Axis {
 public:
  Axis(const std::vector<double>& values, double base, int from, int to)
      : base_(base), from_(from), to_(to) {
    if (base == 0) return;
    const auto [least, most] = std::minmax_element(values.begin(), values.end());
    first_ = static_cast<int>(std::floor(step_of(*least)));
    last_ = std::max(static_cast<int>(std::ceil(step_of(*most))), first_ + 1);
  }

  double pixel(double value) const {
    return from_ + (to_ - from_) * (step_of(value) - first_) / (last_ - first_);
  }

  std::vector<double> ticks() const {
    constexpr int most_ticks = 11;
    std::vector<double> values;
    for (int step = first_; step <= last_; step += (last_ - first_) / most_ticks + 1) {
      values.push_back(base_ == 0 ? step * percent_step : std::pow(base_, step));
    }
    return values;
  }

 private:
  static constexpr double percent_step = 25;

  double step_of(double value) const {
    return base_ == 0 ? value / percent_step : std::log2(value) / std::log2(base_);
  }

  double base_;
  int from_;
  int to_;
  int first_ = 0;
  int last_ = 4;
};

void draw_text(std::ostream& out, double x, double y, const char* anchor, std::string_view text) {
  out << "<text x='" << x << "' y='" << y << "' text-anchor='" << anchor << "'>" << text
      << "</text>\n";
}

void draw_grid(std::ostream& out, const Axis& x, const Axis& y, bool by_threads) {
  for (const double tick : x.ticks()) {
    out << "<path stroke='#ddd' d='M" << x.pixel(tick) << ' ' << top_margin << 'V' << bottom
        << "'/>\n";
    draw_text(out, x.pixel(tick), bottom + 16, "middle",
              tick < 1024 ? concat(tick) : format_bytes(static_cast<std::uint64_t>(tick)));
  }
  for (const double tick : y.ticks()) {
    out << "<path stroke='#ddd' d='M" << left << ' ' << y.pixel(tick) << 'H' << right << "'/>\n";
    draw_text(out, left - 6, y.pixel(tick) + 4, "end", concat(tick));
  }
  draw_text(out, (left + right) / 2.0, bottom + 34, "middle", by_threads ? "threads" : "bytes");
}

void draw_panel(std::ostream& out, std::span<const Row> rows) {
  const Test& sample = *rows.front().test;
  const bool by_threads = sample.benchmark == Benchmark::threads;
  // A barrier moves no data, and is drawn at one byte.
  const auto position = [by_threads](const Row& row) {
    return by_threads ? row.point.threads : std::max(static_cast<double>(row.point.bytes), 1.0);
  };
  std::vector<double> positions;
  std::vector<double> medians;
  for (const Row& row : rows) {
    positions.push_back(position(row));
    medians.push_back(row.figures.median);
  }
  const Axis x(positions, 2, left, right);
  const Axis y(medians, sample.benchmark == Benchmark::overlap ? 0 : 10, bottom, top_margin);
  draw_grid(out, x, y, by_threads);
  out << "<g font-weight='bold'>";
  draw_text(out, left, top_margin - 10, "start",
            concat(name_of(sample.benchmark), ", median ", sample.unit));
  out << "</g>\n";

  std::size_t index = 0;
  for (const auto series : runs(rows, [](const Row& row) { return row.test; })) {
    const char* const colour = colours.at(index % colours.size());
    const double legend = top_margin + 10 + 18 * static_cast<double>(index);
    std::string line = concat('M', right + 30, ' ', legend, "h24");
    out << "<g class='series' fill='" << colour << "'>\n";
    for (const Row& row : series) {
      const double across = x.pixel(position(row));
      const double down = y.pixel(row.figures.median);
      line += concat(&row == series.data() ? 'M' : 'L', across, ' ', down);
      out << "<circle r='3' cx='" << across << "' cy='" << down << "'><title>"
          << format_figure(row.figures.median) << "</title></circle>\n";
    }
    out << "<path fill='none' stroke-width='2' stroke='" << colour << "' stroke-dasharray='"
        << (index < colours.size() ? "none" : "5 3") << "' d='" << line << "'/>\n";
    draw_text(out, right + 60, legend + 4, "start", series.front().test->name);
    out << "</g>\n";
    ++index;
  }
}

}  // namespace

void draw_plot(std::ostream& out, const std::string& title, std::span<const Row> rows) {
  const auto panels = runs(rows, [](const Row& row) { return row.test->benchmark; });
  const int height = title_height + panel_height * static_cast<int>(panels.size());
  out << "<svg xmlns='http://www.w3.org/2000/svg' width='" << width << "' height='" << height
      << "' viewBox='0 0 " << width << ' ' << height
      << "' font-family='sans-serif' font-size='12'>\n"
      << "<rect width='100%' height='100%' fill='white'/>\n";
  draw_text(out, left, 22, "start", title);
  int top = title_height;
  for (const auto panel : panels) {
    out << "<g transform='translate(0 " << top << ")'>\n";
    draw_panel(out, panel);
    out << "</g>\n";
    top += panel_height;
  }
  out << "</svg>\n";
}

}  // namespace twill::bench
