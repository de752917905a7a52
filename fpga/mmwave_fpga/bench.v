// A self-checking bench for deepia_core. It loads parameters.mem, sends every vector of inputs.mem
// and compares each beam and logit with expected.mem. Its last line starts with PASS or FAIL.
//
//   $ verilator --binary -Wno-fatal -Wno-lint --top-module bench bench.v deepia_core.v
//   $ obj_dir/Vbench
//
//   +stall    leave random gaps in the inputs, and hold the result back at random
//   +record   compare nothing, and write each vector's latency, beam and logits to results.txt
//
// Define WAVEFORM to write bench.vcd (Verilator also needs --trace).
module bench;
  localparam INPUTS = @INPUTS@;
  localparam OUTPUTS = @OUTPUTS@;
  localparam PARAMETER_WORDS = @PARAMETER_WORDS@;  // 0 skips the load, for a preloaded core
  localparam CYCLES = @CYCLES@;
  localparam PATIENCE = 2 * CYCLES + 1000;

  reg clock = 0;
  reg resetn = 0;
  always #5 clock = !clock;

  reg [15:0] parameter_data = 0, input_data = 0;
  reg parameter_valid = 0, parameter_last = 0, input_valid = 0, input_last = 0, result_ready = 0;
  wire [15:0] result_data;
  wire parameter_ready, input_ready, result_valid, result_last, framing_error;

  deepia_core dut (
      .aclk(clock),
      .aresetn(resetn),
      .framing_error(framing_error),
      .s_axis_parameters_tdata(parameter_data),
      .s_axis_parameters_tvalid(parameter_valid),
      .s_axis_parameters_tready(parameter_ready),
      .s_axis_parameters_tlast(parameter_last),
      .s_axis_inputs_tdata(input_data),
      .s_axis_inputs_tvalid(input_valid),
      .s_axis_inputs_tready(input_ready),
      .s_axis_inputs_tlast(input_last),
      .m_axis_result_tdata(result_data),
      .m_axis_result_tvalid(result_valid),
      .m_axis_result_tready(result_ready),
      .m_axis_result_tlast(result_last)
  );

  integer parameter_file, input_file, result_file, found;
  integer edges = 0, last_transfer = 0, first_input = 0, latency = -1;
  integer parameters_sent = 0, inputs_sent = 0, inputs_taken = 0, position = 0;
  integer vectors = 0, mismatches = 0, mistimed = 0;
  reg stall, record, wrong = 0, exhausted = 0;
  reg [15:0] word;
  reg [31:0] dice = 1;

  task fail(input [8*48-1:0] cause);
    begin
      $display("FAIL: %0s", cause);
      $fatal(1);
    end
  endtask

  initial begin
    stall = $test$plusargs("stall") != 0;
    record = $test$plusargs("record") != 0;
    parameter_file = $fopen("parameters.mem", "r");
    input_file = $fopen("inputs.mem", "r");
    if (record) result_file = $fopen("results.txt", "w");
    else result_file = $fopen("expected.mem", "r");
    if (parameter_file == 0 || input_file == 0 || result_file == 0) fail("cannot open the .mem files");
  end

  always @(posedge clock) begin
    edges = edges + 1;
    if (edges > 2) resetn <= 1;
    dice = stall ? dice * 1664525 + 1013904223 : ~0;

    // What moved at this edge.
    if (parameter_valid && parameter_ready) last_transfer = edges;
    if (input_valid && input_ready) begin
      if (inputs_taken % INPUTS == 0) first_input = edges;
      inputs_taken = inputs_taken + 1;
      last_transfer = edges;
    end
    // TVALID was raised by the edge before the one that first samples it.
    if (result_valid && latency < 0) latency = edges - 1 - first_input;
    if (result_valid && result_ready) begin
      last_transfer = edges;
      if (result_last !== (position == OUTPUTS)) fail("TLAST is out of place");
      if (record) begin
        if (position == 0) $fwrite(result_file, "%0d", latency);
        $fwrite(result_file, " %0d", $signed(result_data));
        if (result_last) $fwrite(result_file, "\n");
      end else begin
        found = $fscanf(result_file, "%h", word);
        if (found != 1 || result_data !== word) begin
          if (!wrong && mismatches < 10)
            $display("vector %0d, word %0d: got %h, expected %h", vectors, position, result_data, word);
          wrong = 1;
        end
      end
      position = position + 1;
      if (result_last) begin
        if (wrong) mismatches = mismatches + 1;
        if (!stall && latency != CYCLES) mistimed = mistimed + 1;
        vectors = vectors + 1;
        position = 0;
        wrong = 0;
        latency = -1;
      end
    end

    // What to offer next.
    result_ready <= dice[31];
    if (resetn && (!parameter_valid || parameter_ready)) begin
      parameter_valid <= 0;
      if (parameters_sent < PARAMETER_WORDS && dice[30]) begin
        found = $fscanf(parameter_file, "%h", word);
        if (found != 1) fail("parameters.mem is too short for this core");
        parameters_sent = parameters_sent + 1;
        parameter_data <= word;
        parameter_valid <= 1;
        parameter_last <= parameters_sent == PARAMETER_WORDS;
      end
    end
    if (resetn && (!input_valid || input_ready)) begin
      input_valid <= 0;
      if (parameters_sent == PARAMETER_WORDS && !exhausted && dice[29]) begin
        found = $fscanf(input_file, "%h", word);
        exhausted = found != 1;
        if (!exhausted) inputs_sent = inputs_sent + 1;
        input_data <= word;
        input_valid <= !exhausted;
        input_last <= inputs_sent % INPUTS == 0;
      end
    end

    if (framing_error) fail("the core reports a framing error");
    if (edges - last_transfer > PATIENCE) fail("nothing has moved for too long");
    if (exhausted && vectors * INPUTS == inputs_sent) begin
      $fclose(result_file);
      $display("%0d vectors, %0d mismatches, %0d not in %0d cycles", vectors, mismatches, mistimed, CYCLES);
      if (vectors == 0) fail("inputs.mem holds no vectors");
      else if (!record && mismatches + mistimed != 0) fail("the core differs from the model");
      else $display("PASS");
      $finish;
    end
  end

`ifdef WAVEFORM
  initial begin
    $dumpfile("bench.vcd");
    wait (parameters_sent == PARAMETER_WORDS);
    $dumpvars(0, bench);
  end
`endif
endmodule
