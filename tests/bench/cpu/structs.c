// The kernels of bench.structs as one would write them for a CPU, with the same layouts.
#include "rival.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
  float x, y, z;
} vec3;

static vec3 add(vec3 a, vec3 b) { return (vec3){a.x + b.x, a.y + b.y, a.z + b.z}; }
static vec3 scale(vec3 a, float by) { return (vec3){a.x * by, a.y * by, a.z * by}; }

typedef struct {
  vec3 pos, vel;
  int bounces;
} particle;

static void bounce(particle *ps, vec3 gravity, float dt, float floor, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    particle *p = &ps[i];
    p->vel = add(p->vel, scale(gravity, dt));
    p->pos = add(p->pos, scale(p->vel, dt));
    if (p->pos.y < floor) {
      p->pos.y = floor;
      p->vel.y *= -0.5F;
      p->bounces++;
    }
  }
}

static void drift2(float (*restrict pos)[2], const float (*restrict vel)[2], float dt, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    for (int k = 0; k < 2; k++) pos[i][k] += vel[i][k] * dt;
}

static void drift4(float (*restrict pos)[4], const float (*restrict vel)[4], float dt, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    for (int k = 0; k < 4; k++) pos[i][k] += vel[i][k] * dt;
}

typedef struct {
  vec3 pos;
  float mass;
} body;

static void attract(const body *restrict bodies, vec3 *restrict pull, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    vec3 sum = {0, 0, 0}, away = scale(bodies[i].pos, -1);
    for (int j = 0; j < n; j++) {
      vec3 d = add(bodies[j].pos, away);
      float inverse = 1 / sqrtf(d.x * d.x + d.y * d.y + d.z * d.z + 0.01F);
      sum = add(sum, scale(d, bodies[j].mass * inverse * inverse * inverse));
    }
    pull[i] = sum;
  }
}

typedef struct {
  double energy;
  float flow[2], rate;
  short age;
  unsigned char kind;
  bool alive;
} cell;

static void decay(cell *cells, float dt, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    cell *own = &cells[i];
    if (!own->alive) continue;
    own->energy -= own->rate * dt;
    for (int k = 0; own->kind == 1 && k < 2; k++) own->flow[k] *= 0.5F;
    own->age++;
  }
}

typedef struct {
  float strain[3][3], rate[3][3], volume;
} point;

static void deform(point *points, float dt, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    float(*s)[3] = points[i].strain, (*r)[3] = points[i].rate, m[3][3];
    for (int y = 0; y < 3; y++)
      for (int x = 0; x < 3; x++)
        m[y][x] = s[y][x] + (r[y][0] * s[0][x] + r[y][1] * s[1][x] + r[y][2] * s[2][x]) * dt;
    memcpy(s, m, sizeof m);
    points[i].volume = m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1]) +
                       m[0][1] * (m[1][2] * m[2][0] - m[1][0] * m[2][2]) +
                       m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]);
  }
}

static void smooth(const vec3 *restrict from, vec3 *restrict to, int height, int width, int pitch) {
#pragma omp parallel for
  for (int y = 0; y < height; y++) {
    for (int x = 0; x < width; x++) {
      int at = (y + 1) * pitch + x + 1;
      vec3 around = add(add(add(from[at - 1], from[at + 1]), from[at - pitch]), from[at + pitch]);
      to[y * width + x] = scale(add(from[at], around), 0.2F);
    }
  }
}

void rival_run(const rival_job *job) {
  const rival_arg *a = job->args;
  if (rival_is(job, "bounce"))
    bounce(a[0].data, (vec3){a[1].number, a[2].number, a[3].number}, a[4].number, a[5].number,
           a[6].integer);
  else if (rival_is(job, "drift2"))
    drift2(a[0].data, a[1].data, a[2].number, a[3].integer);
  else if (rival_is(job, "drift4"))
    drift4(a[0].data, a[1].data, a[2].number, a[3].integer);
  else if (strstr(job->name, "attract"))
    attract(a[0].data, a[1].data, a[2].integer);
  else if (rival_is(job, "decay"))
    decay(a[0].data, a[1].number, a[2].integer);
  else if (rival_is(job, "deform"))
    deform(a[0].data, a[1].number, a[2].integer);
  else if (rival_is(job, "smooth"))
    smooth(a[0].data, a[1].data, a[2].integer, a[3].integer, a[4].integer);
  else
    rival_fail("no such kernel");
}
