// The thin layer between numpy arrays and the engines.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "agents/engine.hpp"
#include "counts/engine.hpp"

namespace py = pybind11;
using namespace sandwich;

namespace {

// Borrows the attribute `name` of a Python Batch: None, or an array with a row for each run.
template <typename T = double>
PerRun<T> borrow(const py::object& batch, const char* name, std::int64_t runs, int days = 0) {
  const py::object value = batch.attr(name);
  if (value.is_none()) return {};
  if (!py::isinstance<py::array_t<T>>(value)) throw py::type_error(name);
  const auto array = value.cast<py::array>();
  if (array.ndim() != (days ? 2 : 1) || array.shape(0) != runs ||
      (days && array.shape(1) != days)) {
    throw py::value_error(name);
  }
  const auto stride = [&](int axis) { return array.strides(axis) / array.itemsize(); };
  return {static_cast<const T*>(array.data()), stride(0), days ? stride(1) : 0};
}

// Borrows None, or a square matrix.
Mixing borrow_mixing(const py::object& value, std::int64_t runs) {
  if (value.is_none()) return {};
  if (!py::isinstance<py::array_t<double, py::array::c_style>>(value)) {
    throw py::type_error("mixing");
  }
  const auto array = value.cast<py::array>();
  if (array.ndim() != 2 || array.size() == 0 || array.shape(0) != array.shape(1) ||
      array.shape(0) > kMostGroups || runs % array.shape(0) != 0) {
    throw py::value_error("mixing");
  }
  return {static_cast<int>(array.shape(0)), static_cast<const double*>(array.data())};
}

Batch borrow_batch(const py::object& source) {
  Batch batch;
  batch.runs = source.attr("runs").cast<std::int64_t>();
  batch.mixing = borrow_mixing(py::getattr(source, "mixing", py::none()), batch.runs);
  batch.days = source.attr("days").cast<int>();
  batch.seed = source.attr("seed").cast<std::uint64_t>();
  batch.streams = borrow<std::uint64_t>(source, "streams", batch.runs);
  batch.days_before = source.attr("days_before").cast<int>();
  batch.waning = borrow(source, "waning", batch.runs);
  batch.lifelong = borrow(source, "lifelong", batch.runs);
  batch.population = borrow(source, "population", batch.runs);
  batch.exposed = borrow(source, "exposed", batch.runs);
  batch.infectious = borrow(source, "infectious", batch.runs);
  batch.recovered = borrow(source, "recovered", batch.runs);
  batch.contact_rate = borrow(source, "contact_rate", batch.runs);
  batch.transmission_rate = borrow(source, "transmission_rate", batch.runs);
  batch.recovery_rate = borrow(source, "recovery_rate", batch.runs);
  batch.importation = borrow(source, "importation", batch.runs);
  batch.incubation_days = borrow(source, "incubation_days", batch.runs);
  batch.contact_multiplier = borrow(source, "contact_multiplier", batch.runs, batch.days);
  return batch;
}

// Adds a (rows, columns) array to `series` for each name, and returns their memory. They are one
// allocation, since numpy gives large ones huge pages, which are quicker to map and to free.
template <typename T>
std::vector<T*> add_series(py::dict& series, const std::vector<const char*>& names,
                           py::ssize_t rows, py::ssize_t columns) {
  py::array_t<T> stack(py::array::ShapeContainer{py::ssize_t(names.size()), rows, columns});
  std::vector<T*> memory;
  for (const char* name : names) {
    series[name] = stack[py::int_(memory.size())];
    memory.push_back(stack.mutable_data(memory.size()));
  }
  return memory;
}

// The series are (runs, days) or, `by_day`, (days, runs).
Flows add_flows(py::dict& series, const Batch& batch, bool by_day) {
  std::vector<const char*> names{"infections", "recoveries"};
  if (batch.incubation_days) names.push_back("onsets");
  if (batch.waning) names.push_back("waned");
  const auto memory = by_day ? add_series<std::int32_t>(series, names, batch.days, batch.runs)
                             : add_series<std::int32_t>(series, names, batch.runs, batch.days);
  return {memory[0],
          memory[1],
          batch.incubation_days ? memory[2] : nullptr,
          batch.waning ? memory.back() : nullptr,
          by_day ? 1 : batch.days,
          by_day ? batch.runs : 1};
}

// Workers whose reports move Python's progress bar and let Ctrl-C through.
Workers python_workers(int threads, const py::function& advance) {
  return {threads, [&advance](std::int64_t finished) {
            py::gil_scoped_acquire gil;
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
            advance(finished);
          }};
}

py::dict run_counts(const py::object& source, int lanes, int threads, const py::function& advance) {
  const Batch batch = borrow_batch(source);
  py::dict series;
  const Flows flows = add_flows(series, batch, source.attr("is_by_day").cast<bool>());
  {
    py::gil_scoped_release released;
    simulate_counts(batch, flows, python_workers(threads, advance), lanes);
  }
  return series;
}

py::dict run_epiworld(const py::object& source, const std::optional<py::array_t<int>>& edges,
                      bool with_agent_series, int threads, const py::function& advance) {
  const Batch batch = borrow_batch(source);
  if (batch.mixing && (edges || with_agent_series)) throw py::value_error("mixing");
  std::optional<Network> network;
  if (edges) {
    network.emplace();
    const auto pairs = edges->unchecked<2>();
    for (py::ssize_t edge = 0; edge < pairs.shape(0); ++edge) {
      network->sources.push_back(pairs(edge, 0));
      network->targets.push_back(pairs(edge, 1));
    }
  }
  py::dict series;
  const Flows flows = add_flows(series, batch, source.attr("is_by_day").cast<bool>());
  std::optional<AgentSeries> agent_series;
  if (with_agent_series) {
    const auto memory = add_series<double>(series, {"reproduction_number", "generation_time"},
                                           batch.runs, batch.days);
    agent_series = AgentSeries{memory[0], memory[1]};
  }
  {
    py::gil_scoped_release released;
    simulate_agents(batch, network, flows, agent_series, python_workers(threads, advance));
  }
  return series;
}

using Table = std::optional<py::array_t<double, py::array::c_style | py::array::forcecast>>;

Rows borrow_rows(const Table& table, py::ssize_t rows, py::ssize_t streams) {
  if (!table) return {};
  if (table->size() != streams && table->size() != rows * streams) throw py::value_error("shape");
  return {table->data(), table->size() == streams};
}

py::array_t<double> draw(Family family, py::ssize_t rows,
                         const py::array_t<std::uint64_t, py::array::c_style>& starts,
                         const Table& size, const Table& chance, int lanes) {
  const py::ssize_t streams = starts.size();
  py::array_t<double> drawn(py::array::ShapeContainer{rows, streams});
  const Sample sample{family,
                      rows,
                      streams,
                      starts.data(),
                      borrow_rows(size, rows, streams),
                      borrow_rows(chance, rows, streams),
                      drawn.mutable_data()};
  {
    py::gil_scoped_release released;
    draw_sample(sample, lanes);
  }
  return drawn;
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  using namespace py::literals;
  module.def("supported_lanes", supported_lanes);
  py::enum_<Family>(module, "Family")
      .value("uniform", Family::uniform)
      .value("normal", Family::normal)
      .value("gamma", Family::gamma)
      .value("binomial", Family::binomial);
  module.def("draw", draw, "family"_a, "rows"_a, "starts"_a, "size"_a, "chance"_a, "lanes"_a);
  module.def("run_counts", run_counts, "batch"_a, "lanes"_a, "threads"_a, "advance"_a);
  module.def("run_epiworld", run_epiworld, "batch"_a, "edges"_a, "agent_series"_a, "threads"_a,
             "advance"_a);
}
