// Functions whose results test_mlir.py checks against NumPy.
#mk = affine_map<(m, n, k) -> (m, k)>
#kn = affine_map<(m, n, k) -> (k, n)>
#mn = affine_map<(m, n, k) -> (m, n)>
#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i) -> (i)>
#product = {indexing_maps = [#mk, #kn, #mn], iterator_types = ["parallel", "parallel", "reduction"]}
#each = {indexing_maps = [#i, #i, #i], iterator_types = ["parallel"]}
!matrix = tensor<3x3xf32>
#loc1 = loc("layers.py":12:3)

module @layers attributes {torch.debug_module_name = "Layers"} {
  func.func private @declared(f32) -> f32

  func.func @layer(%x: tensor<?x4xf32> loc(#loc1), %bias: tensor<2xf32> {some.flag}) -> tensor<?x2xf32> {
    %w = arith.constant dense<[[1.0, -2.0], [0.5, 0.0], [3.0, 1.5e+00], [-1.0, 2.0]]> : tensor<4x2xf32>
    %c0 = arith.constant 0 : index
    %zero = arith.constant 0.000000e+00 : f32 loc(#loc1)
    %rows = tensor.dim %x, %c0 : tensor<?x4xf32>
    %empty = tensor.empty(%rows) : tensor<?x2xf32>
    %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x2xf32>) -> tensor<?x2xf32>
    %sums = linalg.matmul ins(%x, %w : tensor<?x4xf32>, tensor<4x2xf32>) outs(%zeros : tensor<?x2xf32>) -> tensor<?x2xf32>
    %y = linalg.generic {indexing_maps = [#ij, affine_map<(i, j) -> (j)>, #ij], iterator_types = ["parallel", "parallel"]}
        ins(%sums, %bias : tensor<?x2xf32>, tensor<2xf32>) outs(%empty : tensor<?x2xf32>) {
    ^bb0(%s: f32, %b: f32, %unused: f32):
      %0 = arith.addf %s, %b fastmath<contract> : f32
      %1 = arith.maximumf %0, %zero : f32
      linalg.yield %1 : f32
    } -> tensor<?x2xf32> loc(fused[#loc1, "other.py":1:1])
    return %y : tensor<?x2xf32>
  } loc(unknown)

  func.func @square(%a: memref<?x?xf64>, %c: memref<?x?xf64>) {
    linalg.matmul ins(%a, %a : memref<?x?xf64>, memref<?x?xf64>) outs(%c : memref<?x?xf64>)
    func.return
  }

  func.func @chain(%a: !matrix, %b: !matrix, %c: !matrix) -> !matrix {
    %0 = linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%c : !matrix) -> !matrix
    %1 = linalg.matmul_transpose_b ins(%0, %b : !matrix, !matrix) outs(%c : !matrix) -> !matrix
    return %1 : !matrix
  }

  func.func @mapped(%a: memref<4x2xi8>, %b: memref<3x4xi8>, %c: memref<2x3xi32>) {
    linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>, #mn]
      {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %b : memref<4x2xi8>, memref<3x4xi8>) outs(%c : memref<2x3xi32>)
    return
  }

  func.func @quantised(%a: tensor<2x3x4xi8>, %b: tensor<2x4x5xi8>, %za: i32, %zb: i32, %c: tensor<2x3x5xi32>) -> tensor<2x3x5xi32> {
    %0 = linalg.quantized_batch_matmul ins(%a, %b, %za, %zb : tensor<2x3x4xi8>, tensor<2x4x5xi8>, i32, i32)
      outs(%c : tensor<2x3x5xi32>) -> tensor<2x3x5xi32>
    return %0 : tensor<2x3x5xi32>
  }

  func.func @strided(%a: memref<2x3xf32, strided<[?, 1], offset: ?>>, %x: memref<3xf32, strided<[2]>, 1>, %y: memref<2xf32>) {
    linalg.matvec ins(%a, %x : memref<2x3xf32, strided<[?, 1], offset: ?>>, memref<3xf32, strided<[2]>, 1>) outs(%y : memref<2xf32>)
    return
  }

  func.func @paths(%a: memref<3x4xi32>, %b: memref<4x2xi32>, %c: memref<3x2xi32>) {
    %most = arith.constant -1 : i32
    linalg.fill ins(%most : i32) outs(%c : memref<3x2xi32>)
    linalg.generic #product ins(%a, %b : memref<3x4xi32>, memref<4x2xi32>) outs(%c : memref<3x2xi32>) {
    ^bb0(%x: i32, %y: i32, %best: i32):
      %sum = arith.addi %y, %x : i32
      %less = arith.cmpi ult, %sum, %best : i32
      %new = arith.select %less, %sum, %best : i32
      linalg.yield %new : i32
    }
    return
  }

  func.func @narrow(%a: memref<3x4xi8>, %b: memref<4x2xi8>, %c: memref<3x2xi32>) {
    linalg.generic #product ins(%a, %b : memref<3x4xi8>, memref<4x2xi8>) outs(%c : memref<3x2xi32>) {
    ^bb0(%x: i8, %y: i8, %old: i32):
      %wrapped = arith.muli %x, %y : i8
      %wide = arith.extui %wrapped : i8 to i32
      %new = arith.subi %old, %wide : i32
      linalg.yield %new : i32
    }
    return
  }

  func.func @signs(%a: memref<9xi16>, %b: memref<9xi16>, %c: memref<9xi16>) {
    linalg.generic #each ins(%a, %b : memref<9xi16>, memref<9xi16>) outs(%c : memref<9xi16>) {
    ^bb0(%x: i16, %y: i16, %old: i16):
      %seven = arith.constant 7 : i16
      %0 = arith.maxsi %x, %y : i16
      %1 = arith.divui %0, %seven : i16
      %2 = arith.divsi %y, %seven : i16
      %3 = arith.subi %1, %2 : i16
      linalg.yield %3 : i16
    }
    return
  }

  func.func @window(%x: memref<?xf32>, %w: memref<3xf32>, %y: memref<?xf32>) {
    linalg.generic {indexing_maps = [affine_map<(i, r) -> (i * 2 + r)>, affine_map<(i, r) -> (r)>, affine_map<(i, r) -> (i)>],
                    iterator_types = ["parallel", "reduction"]}
        ins(%x, %w : memref<?xf32>, memref<3xf32>) outs(%y : memref<?xf32>) {
    ^bb0(%a: f32, %b: f32, %old: f32):
      %0 = arith.mulf %a, %b : f32
      %1 = arith.addf %0, %old : f32
      linalg.yield %1 : f32
    }
    return
  }

  "func.func"() <{function_type = (memref<5xf32>, memref<5xf32>, memref<f32>) -> (), sym_name = "quoted"}> ({
  ^bb0(%arg0: memref<5xf32>, %arg1: memref<5xf32>, %arg2: memref<f32>):
    "linalg.dot"(%arg0, %arg1, %arg2) <{operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg3: f32, %arg4: f32, %arg5: f32):
      %0 = "arith.mulf"(%arg3, %arg4) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %1 = "arith.addf"(%arg5, %0) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%1) : (f32) -> ()
    }) : (memref<5xf32>, memref<5xf32>, memref<f32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
} loc(#loc2)
#loc2 = loc(callsite(#loc1 at "main.py":3:1))
