// The IR's shared edits keep its rules, and the verifier notices when they are broken.
#include "compiler/ir/ir.h"
#include "cuda/check.h"

#include <setjmp.h>

// for (i = 3; i < thread_idx_x; i += 2) {}, and then a phi of `i` that is printed.
typedef struct {
  ir_kernel kernel;
  base_error error;
  ir_block *entry, *header, *body, *exit;
  ir_value *counter, *next, *result;
} loop;

static jmp_buf escape;

static void abandon(ir_kernel *kernel) {
  (void)kernel;
  longjmp(escape, 1);
}

static ir_value *append(loop *l, ir_block *block, ir_op op, ir_type type, ir_value *a,
                        ir_value *b) {
  ir_value *value = ir_new(&l->kernel, op, type, b ? 2 : 1, (ir_value *[]){a, b});
  ir_insert(block, NULL, value);
  return value;
}

static loop *new_loop(void) {
  static loop l;
  ir_kernel *kernel = &l.kernel;
  ir_free(kernel);
  *kernel = (ir_kernel){.error = &l.error, .abandon = abandon};
  l.entry = ir_new_block(kernel);
  l.header = ir_new_block(kernel);
  l.body = ir_new_block(kernel);
  l.exit = ir_new_block(kernel);
  l.counter = append(&l, l.header, IR_PHI, IR_I64, ir_integer(kernel, IR_I64, 3), NULL);
  ir_value *limit = ir_query(kernel, IR_THREAD_IDX, IR_I64, 0);
  ir_value *test = append(&l, l.header, IR_LT, IR_BOOL, l.counter, limit);
  l.next = append(&l, l.body, IR_ADD, IR_I64, l.counter, ir_integer(kernel, IR_I64, 2));
  ir_add_phi_operand(kernel, l.counter, l.next);
  l.result = append(&l, l.exit, IR_PHI, IR_I64, l.counter, NULL);
  append(&l, l.exit, IR_PRINT, IR_VOID, l.result, NULL);
  ir_jump(kernel, l.entry, l.header);
  ir_branch(kernel, l.header, test, l.body, l.exit);
  ir_jump(kernel, l.body, l.header);
  l.exit->exit = IR_RETURN;
  ir_analyse_flow(kernel);
  return &l;
}

// The verifier's complaint, or "".
static const char *complaint(loop *l) {
  if (setjmp(escape)) return l->error.message;
  ir_analyse_flow(&l->kernel);
  ir_verify(&l->kernel, "the test");
  return "";
}

static void counters_are_recognised(void) {
  loop *l = new_loop();
  ir_counter found;
  CHECK(ir_find_counter(l->counter, &found));
  CHECK(found.entry == 0 && found.start->integer == 3 && found.next == l->next && found.gain == 2);
  l->next->op = IR_SUB;
  CHECK(ir_find_counter(l->counter, &found) && found.gain == -2);
  l->next->args[0] = ir_query(&l->kernel, IR_BLOCK_DIM, IR_I64, 0);
  l->next->args[1] = l->counter;
  CHECK(!ir_find_counter(l->counter, &found)); // n - i goes to and fro
  l->next->op = IR_ADD;
  CHECK(ir_find_counter(l->counter, &found) && found.step == l->next->args[0] && !found.gain);
  l->next->op = IR_MUL;
  CHECK(!ir_find_counter(l->counter, &found));
  CHECK(!ir_find_counter(l->result, &found) && !ir_find_counter(l->next, &found));
}

static void any_edge_can_be_split(void) {
  loop *l = new_loop();
  ir_block *before = ir_split_edge(&l->kernel, l->entry, l->header, NULL);
  ir_block *latch = ir_split_edge(&l->kernel, l->body, l->header, NULL);
  ir_block *after = ir_split_edge(&l->kernel, l->header, l->exit, NULL);
  CHECK(!ir_is_back_edge(before, l->header) && ir_is_back_edge(latch, l->header));
  CHECK(l->header->successors[0] == l->body && l->header->successors[1] == after);
  CHECK(!*complaint(l) && l->kernel.block_count == 7);
  CHECK(ir_in_loop(latch, l->header) && !before->loop && !after->loop);
}

static void a_loop_can_be_copied(void) {
  loop *l = new_loop();
  ir_copier copier = ir_new_copier(&l->kernel);
  ir_copy_blocks(&copier, (ir_block *[]){l->header, l->body}, 2);
  ir_block *header = ir_copied_block(&copier, l->header);
  ir_value *counter = ir_copied_value(&copier, l->counter);
  ir_branch_off(&l->kernel, l->entry, ir_integer(&l->kernel, IR_BOOL, true), false, header);
  CHECK(!*complaint(l) && l->kernel.block_count == 6);
  CHECK(header != l->header && ir_is_header(header) && l->entry->successors[1] == header);
  CHECK(l->result->count == 2 && l->result->args[0] == l->counter && l->result->args[1] == counter);
  ir_counter found;
  CHECK(ir_find_counter(counter, &found) && found.next != l->next && found.gain == 2);
}

static void broken_rules_are_named(void) {
  loop *l = new_loop();
  l->result->args[0] = l->next;
  CHECK(strstr(complaint(l), "after the test, PHI") && strstr(complaint(l), "does not dominate"));
  l = new_loop();
  l->next->args[1] = ir_integer(&l->kernel, IR_I32, 2);
  CHECK(strstr(complaint(l), "wrong type"));
  l = new_loop();
  l->next->count = 1;
  CHECK(strstr(complaint(l), "too many or few operands"));
  l = new_loop();
  append(l, l->body, IR_PREFETCH, IR_VOID, l->next, l->next);
  CHECK(strstr(complaint(l), "PREFETCH"));
  l = new_loop();
  append(l, l->body, IR_REDUCE, IR_I64, l->next, NULL)->intrinsic =
      compiler_find_intrinsic("atomic_add");
  CHECK(strstr(complaint(l), "another family"));
  ir_free(&l->kernel);
}

int main(void) {
  counters_are_recognised();
  any_edge_can_be_split();
  a_loop_can_be_copied();
  broken_rules_are_named();
  return failures > 0;
}
