// Teams and collectives.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>

#include "holds.hpp"

namespace {

// The package has checked that a team is of the job that it comes with.
using Team = uintptr_t;

rs_team_handle handle_of(Team team) {
  const auto handle = (rs_team_handle)team;
  Visit &visit = Visit::current();
  if (handle != visit.job->team && handle != RS_TEAM_SHARED) visit.use(handle);
  return handle;
}

int size_of(rs_team_handle team) {
  int size = 0;
  call([&] { size = roc_shmem_host_team_n_pes("n_pes", team); }, false);
  return size;
}

// A collective takes contiguous memory, so a strided array on the host passes through a copy.
class Contiguous {
 public:
  Contiguous(const View &view, const char *role, bool is_on_stream) : view_(view) {
    if (view.is_contiguous()) return;
    if (view.is_on_gpu || is_on_stream) fail(PyExc_ValueError, "%s is not contiguous, as it must be on a GPU", role);
    copy_.resize(view.bytes());
    char *packed = copy_.data();
    walk(0, view.data, packed, true);
  }
  char *data() { return copy_.empty() ? view_.data : copy_.data(); }
  void write_back() {
    char *packed = copy_.data();
    if (!copy_.empty()) walk(0, view_.data, packed, false);
  }

 private:
  void walk(size_t axis, char *element, char *&packed, bool packs) const {
    if (axis == view_.shape.size()) {
      memcpy(packs ? packed : element, packs ? element : packed, view_.item());
      packed += view_.item();
      return;
    }
    for (size_t i = 0; i < view_.shape[axis]; i++)
      walk(axis + 1, element + (int64_t)(i * view_.item()) * view_.strides[axis], packed, packs);
  }

  const View &view_;
  std::vector<char> copy_;
};

const char *const names[] = {"sync",     "barrier",   "broadcast", "broadcast",      "collect", "fcollect",
                             "alltoall", "alltoallv", "reduce",    "reduce_scatter", "inscan",  "exscan"};

int start(const rs_collective &collective, Stream stream) {
  const char *name = names[collective.kind];
  return stream ? roc_shmem_host_stream_collective(name, &collective, (void *)*stream)
                : roc_shmem_host_collective(name, &collective);
}

// The library sees only the contiguous copy of a strided dest, so it cannot refuse one that overlaps itself.
void check_distinct(const View &dest) {
  if (dest.is_contiguous()) return;
  std::vector<std::pair<size_t, size_t>> axes;
  for (size_t axis = 0; axis < dest.shape.size(); axis++)
    if (dest.shape[axis] > 1) axes.emplace_back(std::abs(dest.strides[axis]), dest.shape[axis]);
  std::sort(axes.begin(), axes.end());
  size_t span = 1;
  for (const auto &[stride, length] : axes) {
    if (stride < span) fail(PyExc_ValueError, "dest overlaps itself, or its axes interleave; pass a contiguous array");
    span += stride * (length - 1);
  }
}

void check_operator(int op, const View &view) {
  const rs_type type = view.type();
  const bool is_complex = type == RS_COMPLEX_FLOAT || type == RS_COMPLEX_DOUBLE;
  const bool takes = op == RS_OP_AVG   ? type >= RS_FLOAT && !is_complex
                     : op >= RS_OP_AND ? type < RS_FLOAT
                                       : !is_complex || op == RS_OP_SUM || op == RS_OP_PROD;
  if (!takes || type == RS_BYTES) fail(PyExc_TypeError, "this operator does not take %s", view.type_name().c_str());
}

// The count that the library takes, once the sizes have been found to fit the kind.
size_t count_for(rs_collective_kind kind, size_t dest, size_t source, size_t members) {
  if (kind == RS_COLLECT || kind == RS_ALLTOALLV) return source;
  const size_t needed = kind == RS_FCOLLECT ? source * members : kind == RS_REDUCE_SCATTER ? source / members : source;
  const bool divides = kind == RS_ALLTOALL || kind == RS_REDUCE_SCATTER;
  if (divides && source % members)
    fail(PyExc_ValueError, "%s: source has %zu elements, which %zu PEs cannot share equally", names[kind], source,
         members);
  if (dest != needed) fail(PyExc_ValueError, "%s: dest has %zu elements; it must have %zu", names[kind], dest, needed);
  return divides ? source / members : source;
}

// `tables` are the counts and displacements of an alltoallv. Their caller has checked them against the buffers.
void collective(Job &job, int code, Team team, nb::handle dest_object, nb::handle source_object, int detail,
                Stream stream, const nb::tuple &tables) {
  const Visit visit(&job);
  const auto kind = (rs_collective_kind)code;
  const rs_team_handle handle = handle_of(team);
  std::vector<View> views;
  views.reserve(2 + tables.size());
  const View &dest = views.emplace_back(view_of(dest_object, "dest", writing, stream));
  const View &source =
      source_object.is(dest_object) ? dest : views.emplace_back(view_of(source_object, "source", reading, stream));
  check_same_type(dest, source);
  check_distinct(dest);
  if (kind >= RS_REDUCE) check_operator(detail, dest);
  const bool needs_members =
      kind == RS_FCOLLECT || kind == RS_ALLTOALL || kind == RS_ALLTOALLV || kind == RS_REDUCE_SCATTER;
  const size_t members = needs_members ? (size_t)size_of(handle) : 1;
  const size_t count = count_for(kind, dest.size(), source.size(), members);
  const size_t *columns[4] = {};
  for (size_t i = 0; kind == RS_ALLTOALLV && i < std::size(columns); i++) {
    const View &table = views.emplace_back(words_of(tables[i], "a table", reading, true, stream));
    if (table.item() != sizeof(size_t) || table.type() == RS_DOUBLE)
      fail(PyExc_TypeError, "a table is of %s; it must be int64", table.type_name().c_str());
    if (table.size() != members) fail(PyExc_ValueError, "a table has %zu entries for %zu PEs", table.size(), members);
    if (table.may_overlap(dest)) fail(PyExc_ValueError, "a table overlaps dest, which would change it during the call");
    columns[i] = (const size_t *)table.data;
  }
  Contiguous to(dest, "dest", stream.has_value()), from(source, "source", stream.has_value());
  const rs_collective described = {kind,
                                   kind >= RS_REDUCE ? dest.type() : RS_BYTES,
                                   handle,
                                   to.data(),
                                   from.data(),
                                   kind == RS_ALLTOALLV ? 0 : count,
                                   dest.item(),
                                   detail,
                                   1,
                                   1,
                                   {columns[0], columns[1], columns[2], columns[3]}};
  const auto body = [&] { return start(described, stream); };
  if (stream) return call_and_hold(job, body, views, stream);
  call(body);
  to.write_back();
}

void reduce_rmsnorm(Job &job, Team team, const nb::tuple &arrays, float epsilon, uintptr_t stream) {
  const Visit visit(&job);
  const rs_team_handle handle = handle_of(team);
  const char *const roles[] = {"dest", "residual_dest", "source", "residual", "weight"};
  std::vector<View> views;
  for (size_t i = 0; i < std::size(roles); i++)
    views.push_back(view_of(arrays[i], roles[i], i < 2 ? writing : reading, stream));
  const View &dest = views.front(), &weight = views.back();
  if (dest.type() != RS_FLOAT && dest.type() != RS_HALF && dest.type() != RS_BFLOAT16)
    fail(PyExc_TypeError, "dest is of %s; it must be float32, float16 or bfloat16", dest.type_name().c_str());
  if (!weight.size() || dest.shape.empty() || dest.shape.back() != weight.size())
    fail(PyExc_ValueError, "weight has %zu elements; it must have as many as a row of dest", weight.size());
  for (size_t i = 0; i < views.size(); i++) {
    if (views[i].type() != dest.type())
      fail(PyExc_TypeError, "%s is of %s, but dest of %s", roles[i], views[i].type_name().c_str(),
           dest.type_name().c_str());
    if (!views[i].is_contiguous()) fail(PyExc_ValueError, "%s is not contiguous, as it must be on a GPU", roles[i]);
    if (&views[i] != &weight && views[i].size() != dest.size())
      fail(PyExc_ValueError, "%s has %zu elements; it must have %zu", roles[i], views[i].size(), dest.size());
  }
  const rs_norm norm = {dest.type(),   handle,        dest.data,   views[1].data,
                        views[2].data, views[3].data, weight.data, dest.size() / weight.size(),
                        weight.size(), epsilon};
  call_and_hold(
      job, [&] { return roc_shmem_host_stream_norm("reduce_rmsnorm", &norm, (void *)stream); }, views, stream);
}

void synchronize(Job &job, Team team, bool is_barrier, Stream stream) {
  const Visit visit(&job);
  const rs_team_handle handle = handle_of(team);
  if (is_barrier && !stream) complete_pending(job, "barrier");
  const rs_collective_kind kind = is_barrier && stream ? RS_BARRIER : RS_SYNC;
  call([&] { return start({kind, RS_BYTES, handle, nullptr, nullptr, 0, 1, 0, 1, 1, {}}, stream); });
}

Team create_team(Job &job, const std::vector<int> &pes) {
  const Visit visit(&job);
  rs_team_handle team = nullptr;
  call([&] { return roc_shmem_host_team_create("Team", job.handle, pes.data(), (int)pes.size(), &team); });
  return (Team)team;
}

int translate(Job &job, Team from, int pe, Team to) {
  const Visit visit(&job);
  const rs_team_handle source = handle_of(from), dest = handle_of(to);
  call([&] { pe = roc_shmem_host_team_translate("translate", source, pe, dest); }, false);
  return pe;
}

void owe_collective(Job &job, const char *name, Team team, bool is_on_stream) {
  const Visit visit(&job);
  const rs_team_handle handle = handle_of(team);
  name = lasting(name);
  call([&] { roc_shmem_host_owe_collective(name, handle, is_on_stream); }, false);
}

void destroy_team(Job &job, Team team) {
  Visit visit(&job);
  const rs_team_handle handle = handle_of(team);
  visit.destroys_team = true;
  if (evict_others("its team was destroyed", &job, handle))
    fail(PyExc_RuntimeError,
         "a call on the team lies under a signal handler; destroy the team after that call has raised");
  call([&] { roc_shmem_host_team_destroy("destroy", handle); }, false);
}

}  // namespace

void define_collectives(nb::module_ &module, JobClass &job) {
  const auto any = nb::arg().none();
  module.attr("TEAM_SHARED") = (Team)RS_TEAM_SHARED;
  job.def("collective", collective, any, any, any, any, any, any, any)
      .def("reduce_rmsnorm", reduce_rmsnorm)
      .def("synchronize", synchronize, any, any, any)
      .def("owe_collective", owe_collective)
      .def("create_team", create_team)
      .def("translate", translate)
      .def("team_size", [](Job &self, Team team) { return Visit(&self), size_of(handle_of(team)); })
      .def("destroy_team", destroy_team);
}
