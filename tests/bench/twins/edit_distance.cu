// Levenshtein's distance from each word of a list to one query.
constexpr int LONGEST = 32;

extern "C" __global__ void edit_distance(const unsigned char *__restrict__ words,
                                         const int *__restrict__ lengths,
                                         const unsigned char *__restrict__ query,
                                         int *__restrict__ distances, int n, int letters) {
  int w = blockIdx.x * blockDim.x + threadIdx.x;
  if (w >= n) return;
  const unsigned char *word = words + w * LONGEST;
  int first[LONGEST + 1], second[LONGEST + 1], *above = first, *row = second, length = lengths[w];
  for (int j = 0; j <= length; j++) above[j] = j;
  for (int i = 1; i <= letters; i++) {
    row[0] = i;
    for (int j = 1; j <= length; j++) {
      int cost = query[i - 1] == word[j - 1] ? 0 : 1;
      row[j] = min(min(above[j] + 1, row[j - 1] + 1), above[j - 1] + cost);
    }
    int *done = row;
    row = above;
    above = done;
  }
  distances[w] = above[length];
}
